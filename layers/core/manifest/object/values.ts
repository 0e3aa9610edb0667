import { apiGroupOf, isJsonObject, type Json, type JsonObject, textAt } from '#core/data';

/** The value of an own key, or `undefined` when there is no such key or no map. */
export function member(value: Json | undefined, key: string): Json | undefined {
  return isJsonObject(value) && Object.hasOwn(value, key) ? value[key] : undefined;
}

/** `Service` or `Deployment.apps`: how the tables of this folder name a kind. */
export function kindName(group: string, kind: string): string {
  return group ? `${kind}.${group}` : kind;
}

export function kindNameOf(object: JsonObject): string {
  return kindName(apiGroupOf(textAt(object, ['apiVersion']) ?? ''), textAt(object, ['kind']) ?? '');
}

/** The words of a table that is written as running text. */
export function words(text: string): string[] {
  return text.trim().split(/\s+/);
}
