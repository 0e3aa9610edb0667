export type * from './contract.ts';
export { filterOf } from './filters.ts';
export { openFolder } from './folder.ts';
export { checkPattern, patternSet } from './patterns.ts';
