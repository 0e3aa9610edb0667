export { ReleaseOutput, type RenderedDrift } from './compare-release.ts';
export * from './contract.ts';
export { holdsRelease, releaseFiles } from './find-release.ts';
export { refuseHook, refuseLifecycle } from './refusals.ts';
export { releaseContent } from './release-content.ts';
export { isHelmRelease, type ObjectsMark, objectsMarkOf, releaseId, releaseName, releaseOf } from './release-of.ts';
export { writeToRelease } from './write-release.ts';
