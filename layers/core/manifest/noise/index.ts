export { isNoiseType } from './noise-types.ts';
export { isHook, isLabelledAsSystem, isSkipped, showsKubectl, skipClass, skipReason } from './skip-reason.ts';
