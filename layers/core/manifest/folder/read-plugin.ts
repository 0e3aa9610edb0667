import { isJsonObject, textAt } from '#core/data';
import { KUSTOMIZATION_FILES } from '#core/manifest/kustomize';
import { isBuiltinPlugin, referencesOf } from '#core/manifest/render';
import { joinPath } from '#core/paths';
import { type LayerReader, locateEntry } from './locate-entry.ts';
import { inlineFile } from './slots.ts';
import type { SourceFile } from './source-file.ts';

const MAX_DEPTH = 5;

/** What an entry of `generators` or `transformers` reads, or why it is never run. */
type Plugin = { configurations: SourceFile[]; inputs: string[] } | { refused: string };

async function configurationsAt(reader: LayerReader, directory: string, entry: string, depth: number): Promise<Plugin> {
  const located = await locateEntry(reader, directory, entry);
  if ('message' in located) return { refused: located.message };
  const paths =
    located.type === 'file' ? [located.path] : KUSTOMIZATION_FILES.map((name) => joinPath(located.path, name));
  const [file] = (await reader.files.getAll(paths.filter(reader.mayRead), reader.pending)).values();
  if (!file || depth > MAX_DEPTH) return { refused: `${JSON.stringify(entry)} includes itself; remove the entry` };
  if (located.type === 'file') return { configurations: [file], inputs: [file.path] };
  const all: Plugin = { configurations: [], inputs: [file.path] };
  const settings = file.documents[0]?.value;
  for (const reference of referencesOf(isJsonObject(settings) ? settings : {})) {
    const inner = await configurationsAt(reader, located.path, reference.entry, depth + 1);
    if ('refused' in inner) return inner;
    if (reference.role === 'resource') all.configurations.push(...inner.configurations);
    all.inputs.push(...inner.inputs);
  }
  return all;
}

export async function readPlugin(
  reader: LayerReader,
  directory: string,
  entry: string,
  inline: boolean,
): Promise<Plugin> {
  const plugin = inline
    ? { configurations: [inlineFile(entry)], inputs: [] }
    : await configurationsAt(reader, directory, entry, 0);
  if ('refused' in plugin) return plugin;
  const inputs = [...plugin.inputs];
  for (const { value } of plugin.configurations.flatMap((file) => file.documents)) {
    if (!isJsonObject(value) || !isBuiltinPlugin(value)) {
      const kind = JSON.stringify(textAt(value, ['kind'])?.slice(0, 100) ?? '');
      return { refused: `the plugin ${kind} is never run; commit what it gives` };
    }
    for (const reference of referencesOf(value)) {
      const located = await locateEntry(reader, directory, reference.entry);
      if ('message' in located) return { refused: located.message };
      inputs.push(located.path);
    }
  }
  return { ...plugin, inputs };
}
