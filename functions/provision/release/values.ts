import { type FieldPath, isJsonObject, type Json, type JsonObject, parameterValue, valueAt } from '#core/data';
import type { SpecOf } from '#core/records';

export type Parameter = SpecOf<'Application'>['parameters'][number];

function typed({ value, forceString }: Parameter): Json {
  return forceString ? value : parameterValue(value);
}

function withValue(root: Json | undefined, [step, ...rest]: FieldPath, value: Json): Json {
  if (step === undefined) return value;
  const child = withValue(valueAt(root, [step]), rest, value);
  if (typeof step === 'string') return { ...(isJsonObject(root) ? root : {}), [step]: child };
  const items = Array.isArray(root) ? root : [];
  const length = Math.max(items.length, step + 1);
  return Array.from({ length }, (_, index) => (index === step ? child : (items[index] ?? null)));
}

/** The values that Helm sees when it is given both, for a CD tool that has no parameters. */
export function foldParameters(values: JsonObject, parameters: readonly Parameter[]): Json {
  return parameters.reduce<Json>((root, parameter) => withValue(root, parameter.path, typed(parameter)), values);
}
