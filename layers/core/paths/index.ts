export * from './folder-path.ts';
export * from './placement.ts';
