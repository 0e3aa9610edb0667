import { type Json, sameField, stringifyJson } from '#core/data';
import { readDocuments } from './merge-documents.ts';
import { mergeFile } from './merge-file.ts';
import { mapSides, type Sides, WHOLE_FILE } from './sides.ts';

// A document that one side edited and the other took out of its file may only have moved to another.

export interface DocumentEdit {
  /** Names the object. */
  readonly key: string;
  readonly before: Json;
  readonly after: Json;
}

function objectsIn(path: string, content: Buffer | undefined): Map<string, Json> {
  const documents = readDocuments(path, content?.toString() ?? '') ?? [];
  // A document that is no object has only its place in the file for a key.
  return new Map([...documents].filter(([key]) => key.includes('/')));
}

/** Our edits of the objects that `theirs` no longer has in this file. */
export function editsOfRemoved(path: string, versions: Sides<Buffer | undefined>): DocumentEdit[] {
  const { ancestor, ours, theirs } = mapSides(versions, (content) => objectsIn(path, content));
  return [...ancestor].flatMap(([key, before]) => {
    const after = ours.get(key);
    return after === undefined || theirs.has(key) || sameField(before, after) ? [] : { key, before, after };
  });
}

/** The keys of the objects that a file has gained. */
export function addedObjects(path: string, before: Buffer | undefined, after: Buffer): string[] {
  const known = objectsIn(path, before);
  return [...objectsIn(path, after).keys()].filter((key) => !known.has(key));
}

/** Makes an edit in a file that has its object. `undefined` if the file cannot be edited in parts. */
export function withEdit(path: string, content: Buffer, { before, after }: DocumentEdit): Buffer | undefined {
  const [ancestor, theirs] = [before, after].map((value) => Buffer.from(stringifyJson(value)));
  const merged = mergeFile(path, { ancestor, ours: content, theirs, prefer: 'theirs' });
  return merged.conflicts.includes(WHOLE_FILE) ? undefined : merged.content;
}
