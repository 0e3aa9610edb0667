import { type FieldPath, isJsonObject, type Json, type JsonObject, valueAt } from '#core/data';
import type { SpecOf } from '#core/records';

export type Parameter = SpecOf<'Application'>['parameters'][number];

/** The type that `helm --set` gives a value. */
function typed({ value, forceString }: Parameter): Json {
  if (forceString) return value;
  if (/^(true|false)$/i.test(value)) return /true/i.test(value);
  if (/^null$/i.test(value)) return null;
  if (!/^(0|[1-9]\d*|[+-]\d+)$/.test(value)) return value;
  const integer = BigInt(value);
  if (BigInt.asIntN(64, integer) !== integer) return value;
  return Number.isSafeInteger(Number(integer)) ? Number(integer) : integer;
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
