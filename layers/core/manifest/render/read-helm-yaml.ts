import { loadAll, Type, YAMLException } from 'js-yaml';
import { MAX_JSON_DEPTH } from '#core/data';
import { resolvePlain, YAML_LIMITS, YamlError } from '#core/manifest/yaml';
import { GO_YAML } from './read-output.ts';

function tag(name: string, construct: (text: string) => unknown): Type {
  return new Type(`tag:yaml.org,2002:${name}`, { kind: 'scalar', construct });
}

/** People write charts, so merge keys and tags occur. With `json` the last of a repeated key wins, as in Helm. */
const OPTIONS = {
  schema: GO_YAML.extend({
    implicit: [new Type('tag:yaml.org,2002:merge', { kind: 'scalar', resolve: (text) => text === '<<' })],
    explicit: [
      ...['bool', 'int', 'float', 'null'].map((name) => tag(name, (text) => resolvePlain(text ?? ''))),
      tag('binary', (text) => Buffer.from(text, 'base64').toString()),
    ],
  }),
  json: true,
  maxDepth: MAX_JSON_DEPTH,
};

/** Whether a value, with its aliases expanded, stays within a size and the usual depth. */
function fits(root: unknown, size: number): boolean {
  let left = size;
  function visit(value: unknown, depth: number): boolean {
    left -= typeof value === 'string' ? value.length + 1 : 1;
    if (left < 0 || depth > MAX_JSON_DEPTH) return false;
    if (typeof value !== 'object' || value === null) return true;
    return (Array.isArray(value) ? value : Object.entries(value).flat()).every((item) => visit(item, depth + 1));
  }
  return visit(root, 0);
}

/** The documents of a chart's file or output that are not empty. It takes what Helm takes, and throws `YamlError`. */
export function readHelmYaml(text: string): unknown[] {
  let documents: unknown[];
  try {
    documents = loadAll(text, undefined, OPTIONS);
  } catch (error) {
    // Its own message quotes the text.
    const line = error instanceof YAMLException ? (error.mark?.line ?? 0) : 0;
    throw new YamlError('InvalidYaml', line + 1, 'it is not valid YAML; correct it');
  }
  if (fits(documents, text.length + YAML_LIMITS.aliasBytes))
    return documents.filter((document) => document !== null && document !== undefined);
  throw new YamlError('LimitExceeded', 1, 'its aliases expand too far; use fewer of them');
}
