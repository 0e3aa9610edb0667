import { loadAll, Type } from 'js-yaml';
import { isJsonObject, itemsAt, type JsonObject, MAX_JSON_DEPTH, textAt, tryReading } from '#core/data';
import { resolvePlain } from '#core/manifest/yaml';
import type { RenderedObject } from './contract.ts';
import { GO_YAML } from './read-output.ts';

function tag(name: string, construct: (text: string) => unknown): Type {
  return new Type(`tag:yaml.org,2002:${name}`, { kind: 'scalar', construct });
}

/** People write templates, so merge keys and tags occur. With `json` the last of a repeated key wins, as in Helm. */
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

function unwrap(document: unknown): JsonObject[] {
  if (!isJsonObject(document)) return [];
  const isList = textAt(document, ['kind'])?.endsWith('List') && Array.isArray(document.items);
  return isList ? itemsAt(document, ['items']).flatMap(unwrap) : [document];
}

/** The objects that `helm template` printed, or `undefined` if they cannot be read. */
export function readHelmOutput(output: Buffer): RenderedObject[] | undefined {
  return tryReading(() =>
    output
      .toString()
      .split(/^---\n(?=# Source: )/m)
      .flatMap((text) => {
        const template = /^# Source: (.*)/.exec(text)?.[1] ?? '';
        return loadAll(text, undefined, OPTIONS)
          .flatMap(unwrap)
          .map((object) => {
            const isHook = textAt(object, ['metadata', 'annotations', 'helm.sh/hook']) !== undefined;
            return { object, template, isHook };
          });
      }),
  );
}
