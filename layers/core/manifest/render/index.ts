export { type BuildRequest, MIB, RENDER_LIMITS, type Renderer } from './contract.ts';
export { functionRenderer } from './function-renderer.ts';
export { localRenderer } from './local-renderer.ts';
export { findOnPath } from './on-path.ts';
export { packOutput, type RenderReply, renderEventSchema, unpackRequest } from './payload.ts';
export { isBuiltinPlugin, isRemote, type Reference, referencesOf } from './references.ts';
export { runKustomize } from './run-kustomize.ts';
