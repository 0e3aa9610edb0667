export * from './target-view.ts';
export * from './trailers.ts';
