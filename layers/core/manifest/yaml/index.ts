export { alignByDiff } from './align.ts';
export { emitYaml } from './emit.ts';
export { countLines, YAML_LIMITS, YamlError, type YamlReason } from './errors.ts';
export { type CommentedScalar, type ManifestDocument, type ManifestFile, readManifestFile } from './manifest-file.ts';
export type { ListKey } from './plan.ts';
export { resolvePlain } from './resolve-scalar.ts';
