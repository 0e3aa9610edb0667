import { itemsAt } from '#core/data';
import type { Layer } from '#core/manifest/kustomize';
import type { FolderEdit } from './folder-edit.ts';
import { entryFor, resolveEntry } from './locate-entry.ts';
import { SourceFile } from './source-file.ts';

/** An entry that YAML reads as text without quotes. */
const PLAIN_ENTRY = /^\w[\w./%~-]*\.(yaml|yml|json)$/;
/** Well inside what the parser takes in one document. Longer lists go through it, so that its limits apply. */
const MAX_REPEATED_ENTRIES = 50_000;

/** The line that was last added to `resources`: the text before and after its entry, and the offset after it. */
interface AddedLine {
  readonly prefix: string;
  readonly ending: string;
  readonly end: number;
}

const addedLines = new WeakMap<SourceFile, AddedLine>();

function addedLine(before: SourceFile, after: SourceFile, entry: string): AddedLine | undefined {
  const at = after.content.indexOf(`- ${entry}`);
  const start = after.content.lastIndexOf('\n', at) + 1;
  const end = after.content.indexOf('\n', at) + 1;
  const [, prefix, written, ending] = /^( *- )(\S+)(\r?\n)$/.exec(after.content.toString('utf8', start, end)) ?? [];
  const rest = Buffer.concat([after.content.subarray(0, start), after.content.subarray(end)]);
  return prefix && ending && written === entry && rest.equals(before.content) ? { prefix, ending, end } : undefined;
}

/** Adds an entry by copying the line added last, so that a run of new objects does not parse the list each time. */
function repeatLine(edit: FolderEdit, layer: Layer, file: SourceFile, path: string): boolean {
  const entry = entryFor(layer, path);
  const last = addedLines.get(file);
  const { resources } = layer.settings;
  if (!last || !PLAIN_ENTRY.test(entry) || resources.length >= MAX_REPEATED_ENTRIES) return false;
  const line = Buffer.from(last.prefix + entry + last.ending);
  const content = Buffer.concat([file.content.subarray(0, last.end), line, file.content.subarray(last.end)]);
  const next = new SourceFile(layer.file, content);
  addedLines.set(next, { ...last, end: last.end + line.length });
  edit.put(layer.file, next);
  const settings = { ...layer.settings, resources: [...resources, entry] };
  const buildable = { ...layer.buildable, resources: [...itemsAt(layer.buildable, ['resources']), entry] };
  edit.graph = edit.graph.with({ ...layer, settings, buildable, members: new Set(layer.members).add(path) });
  return true;
}

export async function addResource(edit: FolderEdit, layer: Layer, path: string): Promise<void> {
  const isPath = (entry: string): boolean => resolveEntry(layer.directory, entry) === path;
  // An entry may be there already, left behind when its file was removed.
  if (layer.missing.length > 0 && layer.settings.resources.some(isPath)) return edit.reload(layer);
  const before = await edit.get(layer.file);
  if (before && repeatLine(edit, layer, before, path)) return;
  const entry = entryFor(layer, path);
  await edit.changeList(layer, 'resources', (entries) => [...entries, entry]);
  const after = await edit.get(layer.file);
  const line = before && after && addedLine(before, after, entry);
  if (line) addedLines.set(after, line);
}

export async function removeResource(edit: FolderEdit, layer: Layer, path: string): Promise<void> {
  const other = (entry: unknown): boolean => typeof entry !== 'string' || resolveEntry(layer.directory, entry) !== path;
  const field = layer.settings.resources.every(other) ? 'bases' : 'resources';
  await edit.changeList(layer, field, (entries) => entries.filter(other));
}
