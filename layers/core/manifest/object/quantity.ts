import type { Json } from '#core/data';

const QUANTITY = /^([+-]?)(\d{0,40})(?:\.(\d{0,40}))?(?:[eE]([+-]?\d{1,2})|([KMGTPE])i|([numkMGTPE]))?$/;
const DECIMAL_SUFFIXES = 'num kMGTPE';
const BINARY_SUFFIXES = ' KMGTPE';

/** How many decimal places the server keeps, rounding up: 3 in lists of resources, 9 elsewhere. */
export type DecimalPlaces = 3 | 9;

function scaled(value: Json | undefined, places: DecimalPlaces): bigint | undefined {
  if (typeof value !== 'string' && typeof value !== 'number' && typeof value !== 'bigint') return undefined;
  const [, sign, whole = '', fraction = '', exponent, binary, decimal] = QUANTITY.exec(String(value).trim()) ?? [];
  if (whole + fraction === '') return undefined;
  const suffixPower = decimal ? (DECIMAL_SUFFIXES.indexOf(decimal) - 3) * 3 : Number(exponent ?? 0);
  const power = suffixPower + places - fraction.length;
  const digits = BigInt(whole + fraction) * 1024n ** BigInt(binary ? BINARY_SUFFIXES.indexOf(binary) : 0);
  const factor = 10n ** BigInt(Math.abs(power));
  const size = power >= 0 ? digits * factor : (digits + factor - 1n) / factor;
  return sign === '-' ? -size : size;
}

/** Whether the server stores two spellings (`0.5` and `500m`) as one quantity. */
export function sameQuantity(a: Json | undefined, b: Json | undefined, places: DecimalPlaces): boolean {
  const size = scaled(a, places);
  return size !== undefined && size === scaled(b, places);
}
