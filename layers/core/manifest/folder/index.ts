export type * from './contract.ts';
export { openFolder } from './folder.ts';
