import { type FieldPath, isJsonObject, type Json, type JsonObject, keysOf, objectKey, Problem } from '#core/data';
import type { Folder, SourceFile } from '#core/manifest/folder';
import { withValueAt } from '#core/manifest/kustomize';
import type { DocumentId } from '#core/paths';

/** A document as the folder gives it. */
export interface StoredDocument {
  readonly id: DocumentId;
  readonly document: JsonObject;
}

/** The values of a file or a text. Helm merges several documents, of which only a single one is edited. */
export function valuesIn(file: SourceFile): { values: JsonObject[]; isEditable: boolean } {
  const values = file.documents.map(({ value }) => value);
  if (values.every(isJsonObject)) return { values, isEditable: values.length <= 1 };
  throw new Problem('UnreadableFile', `${file.path} is not a map of values; correct it`);
}

export function withValues(file: SourceFile, values: Json): SourceFile {
  if (file.documents.length > 0) return file.splice(0, values);
  return isJsonObject(values) && keysOf(values).length > 0 ? file.append(values) : file;
}

/** The changes to a release's documents and files, which reach the folder together. */
export class Draft {
  readonly #documents = new Map<string, StoredDocument>();
  readonly #files = new Map<string, SourceFile>();

  get documents(): DocumentId[] {
    return [...this.#documents.values()].map(({ id }) => id);
  }

  get files(): string[] {
    return [...this.#files.keys()];
  }

  /** Sets a field of a document, or removes it for `undefined`. */
  setField({ id, document }: StoredDocument, at: FieldPath, value: Json | undefined): void {
    const now = this.#documents.get(objectKey(id))?.document ?? document;
    this.#documents.set(objectKey(id), { id, document: withValueAt(now, at, value) });
  }

  /** The same for the one document of a file. */
  setInFile(file: SourceFile, at: FieldPath, value: Json | undefined): void {
    const now = this.#files.get(file.path) ?? file;
    this.#files.set(file.path, withValues(now, withValueAt(now.documents[0]?.value ?? {}, at, value)));
  }

  async writeTo(folder: Folder): Promise<void> {
    const write = async (to: Folder): Promise<void> => {
      for (const { id, document } of this.#documents.values())
        await to.write(id, { document, keep: [], tracked: false, requested: true, verbatim: true });
      for (const { path, content } of this.#files.values()) await to.writeFile(path, content);
    };
    await (this.#documents.size + this.#files.size > 1 ? folder.together(write) : write(folder));
  }
}
