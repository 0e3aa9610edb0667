interface Digits {
  /** Without zeros at either end. */
  readonly digits: string;
  /** How many of them come before the decimal point. */
  readonly point: number;
}

function digitsOf(exponential: string): Digits {
  const [mantissa = '', exponent] = exponential.split('e');
  return { digits: mantissa.replace('.', '').replace(/0+$/, ''), point: Number(exponent) + 1 };
}

/** Half to even, as Go rounds. JavaScript's own `toFixed` rounds half up. */
function round({ digits, point }: Digits, keep: number): Digits {
  if (keep >= digits.length) return { digits, point };
  if (keep < 0) return { digits: '', point };
  // The extra leading 1 preserves leading zeros, and becomes a 2 if rounding carries out of the first digit.
  const kept = BigInt(`1${digits.slice(0, keep)}`);
  const rest = digits.slice(keep);
  const up = rest > '5' || (rest === '5' && keep > 0 && kept % 2n === 1n);
  const text = String(up ? kept + 1n : kept);
  return text.startsWith('2') ? { digits: '1', point: point + 1 } : { digits: text.slice(1).replace(/0+$/, ''), point };
}

function fixed({ digits, point }: Digits, decimals: number): string {
  const whole = point > 0 ? digits.slice(0, point).padEnd(point, '0') : '0';
  const fraction = point < 0 ? '0'.repeat(-point) + digits : digits.slice(point);
  return decimals > 0 ? `${whole}.${fraction.slice(0, decimals).padEnd(decimals, '0')}` : whole;
}

function scientific({ digits, point }: Digits, decimals: number): string {
  const exponent = String(Math.abs(point - 1)).padStart(2, '0');
  return `${fixed({ digits, point: 1 }, decimals)}e${point > 0 ? '+' : '-'}${exponent}`;
}

/** A float that is not negative, in Go's `%e`, `%f` or `%g` form. */
export function formatFloat(value: number, verb: string, precision: number | undefined): string {
  if (precision === undefined && verb === 'g') return general(digitsOf(value.toExponential()), 6);
  const exact = digitsOf(value.toExponential(100));
  const wanted = precision ?? 6;
  if (verb === 'f') return fixed(round(exact, exact.point + wanted), wanted);
  if (verb === 'e') return scientific(round(exact, wanted + 1), wanted);
  return general(round(exact, wanted || 1), wanted || 1);
}

function general(number: Digits, widest: number): string {
  const { digits, point } = number;
  return point < -3 || point > widest ? scientific(number, digits.length - 1) : fixed(number, digits.length - point);
}
