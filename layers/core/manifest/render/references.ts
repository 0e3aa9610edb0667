import { type FieldPath, isJsonObject, type Json, type JsonObject, textAt, valueAt } from '#core/data';

/**
 * A path that kustomize loads. It is relative to the kustomization; in a plugin's configuration, to the kustomization
 * that lists the plugin, wherever the configuration's own file is.
 */
export interface Reference {
  /** Where the entry's string is in the document. */
  readonly at: FieldPath;
  /** A generator's file is given without its `key=`. */
  readonly entry: string;
  readonly role: 'resource' | 'component' | 'plugin' | 'file';
}

/** An entry that holds YAML is `inline`. If kustomize cannot read that YAML, it takes the text for a path after all. */
export type Entry = Reference & { readonly inline: boolean };

interface Field {
  /** Keys, with `*` for each item of a list. */
  readonly pattern: string;
  readonly role?: Reference['role'];
  readonly form?: 'pathOrYaml' | 'keyedPath';
}

const KUSTOMIZATION_FIELDS: readonly Field[] = [
  { pattern: 'resources.*', role: 'resource' },
  { pattern: 'bases.*', role: 'resource' },
  { pattern: 'components.*', role: 'component' },
  { pattern: 'generators.*', role: 'plugin', form: 'pathOrYaml' },
  { pattern: 'transformers.*', role: 'plugin', form: 'pathOrYaml' },
  { pattern: 'validators.*', role: 'plugin', form: 'pathOrYaml' },
  { pattern: 'patches.*.path' },
  { pattern: 'patchesJson6902.*.path' },
  { pattern: 'patchesStrategicMerge.*', form: 'pathOrYaml' },
  { pattern: 'replacements.*.path' },
  ...['configMapGenerator', 'secretGenerator'].flatMap((generator): Field[] => [
    { pattern: `${generator}.*.files.*`, form: 'keyedPath' },
    { pattern: `${generator}.*.envs.*` },
    { pattern: `${generator}.*.env` },
  ]),
  { pattern: 'crds.*' },
  { pattern: 'configurations.*' },
  { pattern: 'openapi.path' },
];

const GENERATOR_FIELDS: readonly Field[] = [{ pattern: 'files.*', form: 'keyedPath' }, { pattern: 'envs.*' }];

/** The builtin plugins that run no other program. */
const PLUGIN_FIELDS = new Map<string, readonly Field[]>([
  ['AnnotationsTransformer', []],
  ['ConfigMapGenerator', GENERATOR_FIELDS],
  ['HashTransformer', []],
  ['IAMPolicyGenerator', []],
  ['ImageTagTransformer', []],
  ['LabelTransformer', []],
  ['NamespaceTransformer', []],
  ['PatchJson6902Transformer', [{ pattern: 'path' }]],
  ['PatchStrategicMergeTransformer', [{ pattern: 'paths.*', form: 'pathOrYaml' }]],
  ['PatchTransformer', [{ pattern: 'path' }]],
  ['PrefixSuffixTransformer', []],
  ['PrefixTransformer', []],
  ['ReplacementTransformer', [{ pattern: 'replacements.*.path' }]],
  ['ReplicaCountTransformer', []],
  ['SecretGenerator', GENERATOR_FIELDS],
  ['SuffixTransformer', []],
  ['ValueAddTransformer', [{ pattern: 'targetFilePath' }]],
]);

const FUNCTION_MARKS: readonly FieldPath[] = [
  ['metadata', 'annotations', 'config.kubernetes.io/function'],
  ['metadata', 'annotations', 'config.k8s.io/function'],
  ['metadata', 'configFn'],
];

/** A URL, `user@host:owner/repository`, or GitHub without a scheme. */
const REMOTE = /^(git::|https?:|[a-z][a-z\d+.-]*:\/\/|github\.com[/:]|[a-z][a-z\d-]*@[^:/\n]*[:/].*(\/|\.git))/i;
const YAML_TEXT = /\n|: |^\s*\{/;

/** Whether kustomize would fetch the entry. */
export function isRemote(entry: string): boolean {
  return REMOTE.test(entry);
}

/** Whether a document configures a plugin that is part of kustomize and runs nothing else. */
export function isBuiltinPlugin(document: Json): boolean {
  return (
    textAt(document, ['apiVersion']) === 'builtin' &&
    PLUGIN_FIELDS.has(textAt(document, ['kind']) ?? '') &&
    FUNCTION_MARKS.every((path) => valueAt(document, path) === undefined)
  );
}

/** Go matches a key to a field in any case, and takes the long s and the Kelvin sign for letters of ASCII. */
export function isSpellingOf(field: string, key: string): boolean {
  return key.toUpperCase().toLowerCase() === field.toLowerCase();
}

function textsAt(value: Json, [step, ...rest]: string[], at: FieldPath): { at: FieldPath; text: string }[] {
  if (step === undefined) return typeof value === 'string' && value !== '' ? [{ at, text: value }] : [];
  if (step === '*') return Array.isArray(value) ? value.flatMap((item, i) => textsAt(item, rest, [...at, i])) : [];
  if (!isJsonObject(value)) return [];
  return Object.entries(value).flatMap(([key, item]) =>
    isSpellingOf(step, key) ? textsAt(item, rest, [...at, key]) : [],
  );
}

function entriesOf(document: Json, fields: readonly Field[]): Entry[] {
  return fields.flatMap(({ pattern, role = 'file', form }) =>
    textsAt(document, pattern.split('.'), []).map(({ at, text }) => ({
      at,
      role,
      entry: form === 'keyedPath' ? text.slice(text.indexOf('=') + 1) : text,
      inline: form === 'pathOrYaml' && YAML_TEXT.test(text),
    })),
  );
}

export function kustomizationEntries(document: Json): Entry[] {
  return entriesOf(document, KUSTOMIZATION_FIELDS);
}

export function pluginEntries(document: Json): Entry[] {
  return entriesOf(document, PLUGIN_FIELDS.get(textAt(document, ['kind']) ?? '') ?? []);
}

/** Every path that kustomize would load for a kustomization, or for a builtin plugin's configuration. */
export function referencesOf(document: JsonObject): Reference[] {
  const entries = document.apiVersion === 'builtin' ? pluginEntries(document) : kustomizationEntries(document);
  return entries.filter(({ inline }) => !inline).map(({ at, entry, role }) => ({ at, entry, role }));
}
