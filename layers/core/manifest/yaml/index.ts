export type { CommentedScalar } from './comments.ts';
export { emitYaml } from './emit.ts';
export { countLines, YamlError, type YamlReason } from './errors.ts';
export { YAML_LIMITS } from './limits.ts';
export { type ManifestDocument, type ManifestFile, readManifestFile } from './manifest-file.ts';
export type { ListKey } from './plan.ts';
export type { ManifestFormat } from './sections.ts';
export type { SpliceOptions } from './splice.ts';
