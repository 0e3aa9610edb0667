import { buffer } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { pack } from 'tar-stream';
import { isJsonObject, type Json, mapFromKeys, parseJson, stringifyJson, tryReading } from '#core/data';
import { baseName } from '#core/paths';
import { type ChartFiles, renderFailed } from './contract.ts';

const REFERENCES = ['$ref', '$dynamicRef', '$recursiveRef'];
/** The drafts that Helm carries. It would download any other. */
const KNOWN_DRAFT = /^https?:\/\/json-schema\.org\/(draft-0[467]\/|draft\/(2019-09|2020-12)\/)?schema#?$/;

/** Whether Helm takes the file for a packed subchart. */
export function isSubchartArchive(path: string): boolean {
  return /^(charts\/[^/_.][^/]*\/)*charts\/[^/_.][^/]*\.tgz$/.test(path);
}

/** Helm follows a schema's references, to URLs and to files of this machine. Without one, any value passes there. */
function withoutOutsideReferences(schema: Json): Json {
  if (Array.isArray(schema)) return schema.map(withoutOutsideReferences);
  if (!isJsonObject(schema)) return schema;
  return mapFromKeys(Object.keys(schema), (key) => {
    const value = schema[key] ?? null;
    if (typeof value !== 'string') return withoutOutsideReferences(value);
    const leadsOutside = key === '$schema' ? !KNOWN_DRAFT.test(value) : REFERENCES.includes(key) && value[0] !== '#';
    return leadsOutside ? undefined : value;
  });
}

function safeContent(chart: string, path: string, content: Buffer): Buffer {
  // Helm tidies paths and opens archives, and either could bring in a schema that was not checked.
  const isPlain = !path.includes('\\') && path.split('/').every((segment) => !['', '.', '..'].includes(segment));
  if (!isPlain || isSubchartArchive(path)) {
    throw renderFailed(chart, `${JSON.stringify(path)} is not a plain file of the chart`);
  }
  if (baseName(path) !== 'values.schema.json' || content.length === 0) return content;
  const schema = tryReading(() => parseJson(new TextDecoder().decode(content)));
  // Helm refuses a schema that is not JSON only if it comes to use it.
  return Buffer.from(schema === undefined ? 'not JSON' : stringifyJson(withoutOutsideReferences(schema)));
}

/**
 * The archive that Helm is given. Nothing in it makes Helm read anything else. Unlike a directory, it puts no path of
 * the chart's on this machine, and Helm does not apply `.helmignore` to it a second time.
 */
export async function packChart({ name, files }: ChartFiles): Promise<Buffer> {
  const archive = pack();
  for (const [path, content] of files) archive.entry({ name: `chart/${path}` }, safeContent(name, path, content));
  archive.finalize();
  return gzipSync(await buffer(archive), { level: 0 });
}
