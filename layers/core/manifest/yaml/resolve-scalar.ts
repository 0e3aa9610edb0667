export type Scalar = null | boolean | number | bigint | string;

function wordsFor(value: Scalar, words: string): [string, Scalar][] {
  return words.split(' ').map((word) => [word, value]);
}

const WORDS = new Map<string, Scalar>([
  ['', null],
  ...wordsFor(null, '~ null Null NULL'),
  ...wordsFor(true, 'y Y yes Yes YES on On ON true True TRUE'),
  ...wordsFor(false, 'n N no No NO off Off OFF false False FALSE'),
  ...wordsFor(Number.NaN, '.nan .NaN .NAN'),
  ...wordsFor(Number.POSITIVE_INFINITY, '.inf .Inf .INF +.inf +.Inf +.INF'),
  ...wordsFor(Number.NEGATIVE_INFINITY, '-.inf -.Inf -.INF'),
]);

const INTEGER = /^([-+]?)(0x[\da-f]+|0b[01]+|0o?[0-7]+|[1-9]\d*|0)$/i;
const FLOAT = /^[-+]?(\.\d+|\d+(\.\d*)?)(e[-+]?\d+)?$/i;
const FRACTION = /^\.\d+(_\d+)*(e[-+]?\d+(_\d+)*)?$/i;
const LONGEST_INTEGER = 128;

function integerOf(digits: string): number | bigint | undefined {
  // Go also takes a sign after the binary prefix.
  const match = digits.length <= LONGEST_INTEGER && INTEGER.exec(digits.replace(/^0b([-+])/, '$10b'));
  if (!match) return undefined;
  const [, sign, body = ''] = match;
  const size = BigInt(body.replace(/^0(?=\d)/, '0o'));
  const value = sign === '-' ? -size : size;
  if (Number.isSafeInteger(Number(value))) return Number(value);
  const fits = value >= -(2n ** 63n) && value < 2n ** (sign ? 63n : 64n);
  // Go writes floats below 1e21 as digits, and `parseJson` keeps them all; the two readers must agree on those.
  return fits || (!body.startsWith('0') && digits.length <= 21) ? value : undefined;
}

/** What Kubernetes (go-yaml v2, a dialect of YAML 1.1) makes of an unquoted scalar. Timestamps stay strings. */
export function resolvePlain(text: string): Scalar {
  const word = text.length <= 5 ? WORDS.get(text) : undefined;
  if (word !== undefined) return word;
  if (!/^[-+.\d]/.test(text) || (text.startsWith('.') && !FRACTION.test(text))) return text;
  const digits = text.replaceAll('_', '');
  return integerOf(digits) ?? (FLOAT.test(digits) && Number.isFinite(Number(digits)) ? Number(digits) : text);
}

const CORE_TAG = 'tag:yaml.org,2002:';

/** The value of a scalar with a tag, or undefined if it does not fit the tag. Unknown tags give strings. */
export function resolveTagged(tag: string, text: string): Scalar | undefined {
  const value = resolvePlain(text);
  switch (tag.startsWith(CORE_TAG) ? tag.slice(CORE_TAG.length) : '') {
    case 'null':
      return value === null ? value : undefined;
    case 'bool':
      return typeof value === 'boolean' ? value : undefined;
    case 'int':
      return typeof value === 'string' ? undefined : integerOf(text.replaceAll('_', ''));
    case 'float':
      return typeof value === 'number' || typeof value === 'bigint' ? Number(value) : undefined;
    case 'binary':
      return /^[A-Za-z\d+/=\n]*$/.test(text) ? Buffer.from(text, 'base64').toString() : undefined;
    default:
      return text;
  }
}

/** The string that Kubernetes makes of a key. It prints a float with 32 bits, in Go's `%g` format. */
export function keyText(value: Exclude<Scalar, null>, source: string): string {
  if (typeof value !== 'number' || integerOf(source.replaceAll('_', '')) !== undefined) return String(value);
  const single = Math.fround(value);
  if (!Number.isFinite(single)) return Number.isNaN(single) ? '.nan' : `${single < 0 ? '-' : ''}.inf`;
  let precision = 1;
  while (Math.fround(Number(single.toPrecision(precision))) !== single) precision++;
  const shortest = Number(single.toPrecision(precision));
  const exponential = shortest.toExponential();
  const exponent = Number(exponential.split('e')[1]);
  return exponent < -4 || exponent >= 6 ? exponential.replace(/(?<=e[-+])\d$/, '0$&') : String(shortest);
}
