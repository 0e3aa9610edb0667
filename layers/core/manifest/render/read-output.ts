import { randomUUID } from 'node:crypto';
import { FAILSAFE_SCHEMA, loadAll, Type } from 'js-yaml';
import { isJsonObject, type JsonObject, MAX_JSON_DEPTH, parseJson, stringifyJson, tryReading } from '#core/data';
import { resolvePlain } from '#core/manifest/yaml';
import { buildFailed } from './contract.ts';

/** kustomize prints JSON values with go-yaml, which quotes every text that it would not read back as one. */
export const GO_YAML = FAILSAFE_SCHEMA.extend({
  implicit: [
    new Type('plain', {
      kind: 'scalar',
      resolve: (text: string | null) => typeof resolvePlain(text ?? '') !== 'string',
      construct: (text: string | null) => resolvePlain(text ?? ''),
    }),
  ],
});

const OPTIONS = { schema: GO_YAML, maxDepth: MAX_JSON_DEPTH };

/** go-yaml ends a line at U+2028 and U+2029, and indents what follows. In today's YAML they are plain characters. */
const OLD_BREAKS = /(?<!\n)\n*[\u2028\u2029][\n\u2028\u2029]*/g;

function parseWithOldBreaks(text: string): unknown {
  // Each run of breaks becomes a mark and one line feed, which the parser keeps or folds to a space.
  const mark = randomUUID();
  const marked = text.replace(OLD_BREAKS, (breaks) => `${mark}${Buffer.from(breaks).toString('hex')};\n`);
  const json = stringifyJson(loadAll(marked, undefined, OPTIONS));
  return parseJson(
    json.replace(new RegExp(`${mark}(\\w+);(?: |\\\\n)`, 'g'), (_all, hex: string) =>
      JSON.stringify(Buffer.from(hex, 'hex').toString()).slice(1, -1),
    ),
  );
}

/** The objects in kustomize's output. It is never edited, so it is read by a parser that keeps no positions. */
export function readOutput(output: Buffer, root: string): JsonObject[] {
  const text = output.toString();
  const documents = tryReading(() =>
    /[\u2028\u2029]/.test(text) ? parseWithOldBreaks(text) : loadAll(text, undefined, OPTIONS),
  );
  if (Array.isArray(documents) && documents.every(isJsonObject)) return documents;
  throw buildFailed(root, 'its output cannot be read as objects');
}
