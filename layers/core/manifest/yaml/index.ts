export { emitYaml } from './emit.ts';
export { countLines, YamlError, type YamlReason } from './errors.ts';
export { YAML_LIMITS } from './limits.ts';
export { type CommentedScalar, type ManifestDocument, type ManifestFile, readManifestFile } from './manifest-file.ts';
export type { ListKey } from './plan.ts';
