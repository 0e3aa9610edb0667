export * from './answer-bells.ts';
export * from './bells.ts';
