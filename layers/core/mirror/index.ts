export * from './target-view.ts';
