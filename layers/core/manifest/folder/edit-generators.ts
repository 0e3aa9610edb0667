import { itemsAt, type Json, textAt } from '#core/data';
import { type FieldChange, type GeneratorSetter, withValueAt } from '#core/manifest/kustomize';
import { baseName } from '#core/paths';
import type { FolderEdit } from './folder-edit.ts';
import { resolveEntry } from './locate-entry.ts';
import type { Placed } from './setters-on.ts';
import { SourceFile } from './source-file.ts';

/** How a generator gives a key, or would. There is no `write` if that is in a file that is not the folder's own. */
export interface GeneratorLine {
  readonly write?: (() => Promise<void>) | undefined;
}

const QUOTED = /^(["']).*\1$/s;

function textsAt(settings: Json, field: string): string[] {
  const value = textAt(settings, [field]);
  return value ? [value] : itemsAt(settings, [field]).map(String);
}

/** Kustomize strips one pair of quotes from a literal's value. */
function literalFor(key: string, value: string, old: string = ''): string {
  const quote = QUOTED.exec(old.slice(key.length + 1))?.[1] ?? (QUOTED.test(value) ? '"' : '');
  return `${key}=${quote}${value}${quote}`;
}

function envLines(file: SourceFile | undefined): string[] {
  return file?.content.toString().split(/(?<=\n)/) ?? [];
}

function keyOfLine(line: string): string {
  return line.trim().split('=', 1)[0] ?? '';
}

/** The place of a changed key, label or annotation of a generated ConfigMap. `undefined` if it is another's. */
export async function generatorLine(
  edit: FolderEdit,
  { layer, setter }: Placed<GeneratorSetter>,
  { path, from, to }: FieldChange,
): Promise<GeneratorLine | undefined> {
  const { slot, settings } = setter;
  const [section, key, pair] = path;
  if (typeof key !== 'string' || (to !== undefined && typeof to !== 'string')) return undefined;
  const ifOwn = (file: string, write: () => Promise<void>): GeneratorLine => ({
    write: edit.isOwnInput(layer, file) ? write : undefined,
  });
  const changeList = (field: string, change: (items: Json[]) => Json[]): Promise<void> =>
    edit.changeSlot(layer, slot, (now = {}) => {
      const items = change(itemsAt(now, [field]));
      return withValueAt(now, [field], items.length > 0 ? items : undefined);
    });

  if (section === 'metadata' && typeof pair === 'string') {
    if (from !== undefined && textAt(settings, ['options', key, pair]) === undefined) return undefined;
    return ifOwn(slot.file, () =>
      edit.changeSlot(layer, slot, (now = {}) => withValueAt(now, ['options', key, pair], to)),
    );
  }
  if (section !== 'data' && section !== 'binaryData') return undefined;

  for (const entry of textsAt(settings, 'files')) {
    const source = entry.slice(entry.indexOf('=') + 1);
    if ((entry.includes('=') ? entry.split('=', 1)[0] : baseName(entry)) !== key) continue;
    const file = resolveEntry(layer.directory, source) ?? '';
    if (to === undefined) {
      return ifOwn(slot.file, async () => {
        if (edit.isOwnInput(layer, file)) edit.put(file, undefined);
        await changeList('files', (items) => items.filter((item) => item !== entry));
      });
    }
    const content = Buffer.from(to, section === 'data' ? 'utf8' : 'base64');
    return ifOwn(file, async () => edit.put(file, new SourceFile(file, content)));
  }
  if (section !== 'data') return undefined;

  const setLiteral = (): Promise<void> =>
    changeList('literals', (items) => {
      const index = items.findIndex((item) => String(item).startsWith(`${key}=`));
      const next = to === undefined ? [] : [literalFor(key, to, index === -1 ? '' : String(items[index]))];
      return index === -1 ? [...items, ...next] : items.toSpliced(index, 1, ...next);
    });
  const literals = textsAt(settings, 'literals');
  if (literals.some((literal) => literal.startsWith(`${key}=`))) return ifOwn(slot.file, setLiteral);

  const fitsLine = to !== undefined && !/[\r\n]/.test(to);
  const envFiles = [...textsAt(settings, 'envs'), ...textsAt(settings, 'env')].map(
    (entry) => resolveEntry(layer.directory, entry) ?? '',
  );
  for (const file of envFiles) {
    const lines = envLines(await edit.get(file));
    const index = lines.findIndex((line) => keyOfLine(line) === key);
    if (index === -1) continue;
    return ifOwn(file, async () => {
      const [, indent = '', ending = ''] = /^(\s*).*?(\r?\n)?$/s.exec(lines[index] ?? '') ?? [];
      const next = lines.with(index, fitsLine ? `${indent}${key}=${to}${ending}` : '');
      edit.put(file, new SourceFile(file, next.join('')));
      if (!fitsLine && to !== undefined) await setLiteral();
    });
  }
  if (from !== undefined) return undefined;
  const file = envFiles.findLast((one) => edit.isOwnInput(layer, one));
  if (!file || !fitsLine || literals.length > 0) return ifOwn(slot.file, setLiteral);
  return ifOwn(file, async () => {
    const text = envLines(await edit.get(file)).join('');
    const ending = text.includes('\r\n') ? '\r\n' : '\n';
    edit.put(file, new SourceFile(file, `${text}${/(^|\n)$/.test(text) ? '' : ending}${key}=${to}${ending}`));
  });
}
