import { parseAllDocuments } from 'yaml';
import { digest, type FieldPath, isJsonObject, type Json, textAt, tryReading } from '#core/data';

// YAML reads `no` as false, `010` as 8 and `1.0` as 1. A field that takes text would turn those into other text.

const MAX_RESPELLED = 100;

/** Each document that is a map or a list, with every scalar as the text that was typed. */
export function typedDocuments(text: string): Json[] {
  const options = { schema: 'failsafe', logLevel: 'silent' } as const;
  const documents = tryReading(() => parseAllDocuments(text, options).map((document): Json => document.toJS()));
  return documents?.filter((value) => value && typeof value === 'object') ?? [];
}

/** The numbers and booleans that do not print as they were typed. */
function* oddScalars(value: Json, typed: Json | undefined, path: FieldPath): Generator<[FieldPath, number | boolean]> {
  if (typeof value === 'number' || typeof value === 'boolean') {
    const text = textAt(typed, path);
    if (text !== undefined && text !== String(value)) yield [path, value];
  } else if (Array.isArray(value)) {
    for (const [index, item] of value.entries()) yield* oddScalars(item, typed, [...path, index]);
  } else if (isJsonObject(value)) {
    for (const [key, item] of Object.entries(value)) yield* oddScalars(item, typed, [...path, key]);
  }
}

function replaced(root: Json, [step, ...rest]: FieldPath, text: string): Json {
  if (step === undefined) return text;
  if (Array.isArray(root)) return root.map((item, index) => (index === step ? replaced(item, rest, text) : item));
  return isJsonObject(root) ? { ...root, [step]: replaced(root[step] ?? null, rest, text) } : root;
}

/** Restores the typed spelling in each field that `read` treats as text. Flags, numbers and free-form values stay. */
export function withTypedText(
  document: Json,
  typed: Json | undefined,
  read: (document: Json) => unknown,
  most: number = MAX_RESPELLED,
): Json {
  const meaningOf = (variant: Json): string | undefined => tryReading(() => digest(read(variant)));
  let result = document;
  for (const [path, value] of [...oddScalars(document, typed, [])].slice(0, Math.min(most, MAX_RESPELLED))) {
    const meaning = meaningOf(document);
    const meansTheSame = (text: string): boolean => meaningOf(replaced(document, path, text)) === meaning;
    // To learn the field's type, try two spellings as text (`8` and `08`). A flag or a number reads both as
    // the original, a text field only the first, and a free-form value neither.
    const other = typeof value === 'boolean' ? String(value).toUpperCase() : `0${value}`;
    if (meansTheSame(String(value)) && !meansTheSame(other)) result = replaced(result, path, textAt(typed, path) ?? '');
  }
  return result;
}
