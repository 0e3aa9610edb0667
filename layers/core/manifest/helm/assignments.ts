import { type FieldPath, type Json, parameterValue } from '#core/data';

// Helm's `--set` syntax, in which Argo CD's parameters and Flux's `targetPath` are written.

const unescaped = (text: string): string => text.replace(/\\(.)/gs, '$1');

/** `a.b\.c[0]` is the first item of the key `b.c` in `a`. */
export function assignedPath(name: string): FieldPath {
  return [...name.matchAll(/\[(\d{1,5})\]|((?:\\.|[^.[\\])+)/gs)].map(([, index, key = '']) =>
    index === undefined ? unescaped(key) : Number(index),
  );
}

/** `{a,b}` is a list. */
export function assignedValue(text: string, isText: boolean): Json {
  const read = (one: string): Json => (isText ? unescaped(one) : parameterValue(unescaped(one)));
  const items = /^\{(.*)\}$/s.exec(text)?.[1];
  return items === undefined ? read(text) : items.split(/(?<!\\),/).map(read);
}

/** The text that assigns a scalar, and whether Helm has to be told that it is text. */
export function assignmentOf(value: Json): { text: string; isText: boolean } {
  const text = String(value).replace(/[\\,]|^\{/g, '\\$&');
  return { text, isText: typeof value === 'string' && parameterValue(value) !== value };
}

/** As in `image.tag` or `env[0].value`. */
export function valueName(path: FieldPath): string {
  const steps = path.map((step) => (typeof step === 'number' ? `[${step}]` : `.${step.replaceAll('.', '\\.')}`));
  return steps.join('').slice(1);
}
