export { isNoiseType } from './noise-types.ts';
export { isLabelledAsSystem, isSkipped, showsKubectl, skipClass, skipReason } from './skip-reason.ts';
