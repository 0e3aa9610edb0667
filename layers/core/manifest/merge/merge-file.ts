import { isUtf8 } from 'node:buffer';
import { YAML_LIMITS } from '#core/manifest/yaml';
import { mergeDocuments, readDocuments } from './merge-documents.ts';
import { mergeText } from './merge-text.ts';
import { allSides, changedSide, conflict, type Merge, mapSides, type Sides, WHOLE_FILE } from './sides.ts';

/** SOPS signs a file as a whole, so parts of two versions would not decrypt. */
const SOPS_VALUE = 'ENC[AES256_GCM,';

/** `undefined` stands for a file that does not exist. */
export interface FileVersions extends Sides<Buffer | undefined> {
  /** Whose value stays where both changed it. */
  readonly prefer: 'ours' | 'theirs';
}

export interface MergedFile {
  readonly content: Buffer | undefined;
  /** Where both changed, as in `Deployment.apps/web spec.replicas`. They hold users' names and keys, but no value. */
  readonly conflicts: string[];
}

function sameBytes(a: Buffer | undefined, b: Buffer | undefined): boolean {
  return a && b ? a.equals(b) : a === b;
}

function isOpaque(content: Buffer): boolean {
  return content.length > YAML_LIMITS.bytes || !isUtf8(content) || content.includes(0) || content.includes(SOPS_VALUE);
}

function mergeChanged(merge: Merge, path: string, sides: Sides<Buffer | undefined>): Buffer | undefined {
  if (allSides(sides).some((content) => content && isOpaque(content))) return conflict(merge, sides, WHOLE_FILE);
  const texts = mapSides(sides, (content) => content?.toString());
  const { ancestor, ours, theirs } = mapSides(texts, (text) => readDocuments(path, text ?? ''));
  if (ancestor && ours && theirs) {
    const text = mergeDocuments(merge, path, texts, { ancestor, ours, theirs });
    return text === undefined ? undefined : Buffer.from(text);
  }
  if (!sides.ours || !sides.theirs) return conflict(merge, sides, WHOLE_FILE);
  const present = mapSides(texts, (text) => text ?? '');
  return Buffer.from(mergeText(merge, present));
}

/**
 * Applies the change from `ancestor` to `theirs` to `ours`, whose other bytes stay. YAML and JSON are merged by document
 * and field, other text by line, and encrypted or binary files whole.
 */
export function mergeFile(path: string, versions: FileVersions): MergedFile {
  const merge: Merge = { prefer: versions.prefer, conflicts: [] };
  const side = changedSide(versions, sameBytes);
  return { content: side ? versions[side] : mergeChanged(merge, path, versions), conflicts: merge.conflicts };
}
