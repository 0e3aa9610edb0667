import { posix } from 'node:path';
import { isJsonObject, type Json, textAt } from '#core/data';
import {
  identityOf,
  KUSTOMIZATION_FILES,
  type Kustomization,
  kustomizationSchema,
  type Layer,
  type Patch,
  replacementSelectors,
} from '#core/manifest/kustomize';
import { countLines } from '#core/manifest/yaml';
import { joinPath, parentOf, unsafePathReason } from '#core/paths';
import type { Changes, Files } from './files.ts';
import { FileProblem } from './refusal.ts';
import { SourceFile } from './source-file.ts';

const REMOTE = /^([a-z][a-z+]*:|git@|github\.com\/)|\?(ref|version)=/;
const IDENTITY_POINTER = /^\/(apiVersion|kind|metadata(\/name(space)?)?)?$/;

/** The files that kustomizations may refer to. */
export interface LayerReader {
  readonly files: Files;
  readonly mayRead: (path: string) => boolean;
  /** Edits that are not in the tree yet. */
  readonly pending?: Changes;
}

/** The repository path that an entry of a kustomization names, unless it leaves the repository. */
export function resolveEntry(directory: string, entry: string): string | undefined {
  const path = posix.join(directory || '.', entry).replace(/^\.$|^\.\/|\/$/g, '');
  return entry.startsWith('/') || unsafePathReason(path) ? undefined : path;
}

type Resource = { type: 'member' | 'base'; path: string } | { type: 'missing' | 'unreadable'; message: string };

async function findResource(reader: LayerReader, directory: string, entry: string): Promise<Resource> {
  const unreadable = (why: string): Resource => ({ type: 'unreadable', message: `${JSON.stringify(entry)} ${why}` });
  if (REMOTE.test(entry)) return unreadable('is remote, so its objects are unknown; copy it into the repository');
  const path = resolveEntry(directory, entry);
  if (path === undefined) return unreadable('is outside the repository; correct the path');
  let denied = false;
  const candidates = [path, ...KUSTOMIZATION_FILES.map((name) => joinPath(path, name))];
  for (const candidate of candidates.filter(Boolean)) {
    if (!reader.mayRead(candidate)) {
      denied = true;
      continue;
    }
    const type = reader.pending?.get(candidate) ? 'file' : (await reader.files.tree.stat(candidate))?.type;
    if (type === 'file') return { type: candidate === path ? 'member' : 'base', path };
    if (type) return unreadable(`is a ${type}, which is never followed; commit the files themselves`);
  }
  if (denied)
    return unreadable("is outside the paths that this target may read; add it to the provider's allowedPaths");
  for (let above = parentOf(path); above; above = parentOf(above)) {
    const type = (await reader.files.tree.stat(above))?.type;
    if (type) return unreadable(`lies behind a ${type}, which is never followed; commit the files themselves`);
  }
  const message = `${JSON.stringify(entry)} is no file and has no kustomization; correct the entry`;
  return { type: 'missing', message };
}

function settingsOf(file: SourceFile): Kustomization {
  const parsed = kustomizationSchema.safeParse(file.documents[0]?.value ?? {});
  if (parsed.success) return parsed.data;
  const [issue] = parsed.error.issues;
  const message = `${issue?.path.join('.') || 'the file'} is not what kustomize expects (${issue?.message}); correct it`;
  const line = linesOf(file).get(String(issue?.path[0]));
  throw new FileProblem('UnreadableFile', { path: file.path, line, message });
}

/** The line of each top-level field. */
export function linesOf(file: SourceFile): Map<string, number> {
  const text = file.content.toString();
  const lines = new Map<string, number>();
  let line = 1;
  let counted = 0;
  for (const { 1: field = '', index } of text.matchAll(/^\ufeff?["']?(\w+)["']? *:/gm)) {
    line += countLines(text, counted, index);
    counted = index;
    lines.set(field, line);
  }
  return lines;
}

function renamesByPointer(body: Json): boolean {
  return Array.isArray(body) && body.some((operation) => IDENTITY_POINTER.test(textAt(operation, ['path']) ?? ''));
}

/** Reads the patches and replacements of a kustomization, in one round trip. */
async function loadEdits(
  reader: LayerReader,
  file: SourceFile,
  settings: Kustomization,
): Promise<Pick<Layer, 'patches' | 'replaced'>> {
  const directory = parentOf(file.path);
  const legacy: Kustomization['patches'] = settings.patchesStrategicMerge.map((text) =>
    /\n|^\s*\{/.test(text) ? { patch: text } : { path: text },
  );
  const lists = { patchesStrategicMerge: legacy, patches: settings.patches, patchesJson6902: settings.patchesJson6902 };
  const named = [...Object.values(lists).flat(), ...settings.replacements];
  const paths = named.flatMap(({ path }) => (path ? (resolveEntry(directory, path) ?? []) : []));
  const readable = paths.filter((path) => reader.mayRead(path));
  const files = await reader.files.getAll(readable, reader.pending);
  const open = (field: string, path: string): SourceFile => {
    const found = files.get(resolveEntry(directory, path) ?? '');
    if (found) return found;
    const message = `${JSON.stringify(path)} is not a file that this target may read; correct the entry`;
    throw new FileProblem('UnreadableFile', { path: file.path, line: linesOf(file).get(field), message });
  };
  const patches = (['patchesStrategicMerge', 'patches', 'patchesJson6902'] as const).flatMap((field) =>
    lists[field].flatMap(({ path, patch, target, options }, entry) => {
      const source = path ? open(field, path) : new SourceFile(`${file.path} (${field}[${entry}])`, patch ?? '');
      return source.documents.map(({ value: body, line }, index, { length: siblings }): Patch => {
        if (!target && !(isJsonObject(body) && identityOf(body))) {
          const message = 'the patch names no object; give it an apiVersion, a kind and a name, or a target';
          throw new FileProblem('UnreadableFile', { path: source.path, line, message });
        }
        const renames = Boolean(options?.allowNameChange || options?.allowKindChange) || renamesByPointer(body);
        const patchFile = path ? source.path : undefined;
        return { field, entry, path: patchFile, index, siblings, body, target: target ?? undefined, renames };
      });
    }),
  );
  const replaced = settings.replacements.flatMap((replacement) =>
    replacement.path
      ? open('replacements', replacement.path).documents.flatMap(({ value }) => replacementSelectors(value))
      : replacementSelectors(replacement),
  );
  return { patches, replaced };
}

/** Reads a kustomization and finds what it refers to. What cannot be read is noted in the layer, not thrown. */
export async function loadLayer(reader: LayerReader, file: SourceFile): Promise<Layer> {
  const directory = parentOf(file.path);
  const members = new Set<string>();
  const bases: string[] = [];
  const components: string[] = [];
  const faults: Record<'missing' | 'unreadable', string[]> = { missing: [], unreadable: [] };
  let settings = kustomizationSchema.parse({});
  let rest: Pick<Layer, 'patches' | 'replaced' | 'broken'>;
  try {
    settings = settingsOf(file);
    const resources = [...settings.resources, ...settings.bases];
    for (const [index, entry] of [...resources, ...settings.components].entries()) {
      const resource = await findResource(reader, directory, entry);
      if ('message' in resource) faults[resource.type].push(resource.message);
      else if (resource.type === 'member') members.add(resource.path);
      else if (index < resources.length) bases.push(resource.path);
      else components.push(resource.path);
    }
    rest = await loadEdits(reader, file, settings);
  } catch (error) {
    if (!(error instanceof FileProblem)) throw error;
    rest = { patches: [], replaced: [], broken: error.problem };
  }
  return { file: file.path, directory, settings, lines: linesOf(file), members, bases, components, ...faults, ...rest };
}
