import { gapsBetween, isJsonObject, type Json } from '#core/data';

const PLACEHOLDER = /\$\{[^{}]+\}/;

/** Whether a value is text with a `${…}` placeholder. */
export function hasPlaceholder(value: Json | undefined): boolean {
  return typeof value === 'string' && PLACEHOLDER.test(value);
}

/** Whether a placeholder occurs in any key or value. */
export function containsPlaceholder(value: Json | undefined): boolean {
  if (Array.isArray(value)) return value.some(containsPlaceholder);
  if (!isJsonObject(value)) return hasPlaceholder(value);
  return Object.entries(value).some(([key, item]) => hasPlaceholder(key) || containsPlaceholder(item));
}

/** What the placeholders of `template` stand for in `text`; `undefined` if substitution cannot have produced it. */
export function substitutionsIn(template: string, text: string): string[] | undefined {
  return gapsBetween(template.split(PLACEHOLDER), text);
}

/** Every string in a value, keys included, and every number as text. */
export function textsIn(value: Json | undefined): string[] {
  if (Array.isArray(value)) return value.flatMap(textsIn);
  if (isJsonObject(value)) return Object.entries(value).flatMap(([key, item]) => [key, ...textsIn(item)]);
  return value === undefined || value === null ? [] : [String(value)];
}
