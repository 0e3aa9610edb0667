import { isJsonObject, itemsAt, type JsonObject, textAt, tryReading } from '#core/data';
import type { RenderedObject } from './contract.ts';
import { readHelmYaml } from './read-helm-yaml.ts';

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
        return readHelmYaml(text)
          .flatMap(unwrap)
          .map((object) => {
            const isHook = textAt(object, ['metadata', 'annotations', 'helm.sh/hook']) !== undefined;
            return { object, template, isHook };
          });
      }),
  );
}
