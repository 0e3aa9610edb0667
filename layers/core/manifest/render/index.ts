export { type BuildRequest, RENDER_LIMITS, type Renderer } from './contract.ts';
export { localRenderer } from './local-renderer.ts';
export { findOnPath } from './on-path.ts';
export { isBuiltinPlugin, isRemote, type Reference, referencesOf } from './references.ts';
