import { itemsAt, type Json, textAt, valueAt } from '#core/data';

const BECH32_DIGITS = 'qpzry9x8gf2tvdw0s3jn54khce6mua7l';
const BECH32_GENERATOR = [0x3b6a57b2, 0x26508e6d, 0x1ea119fa, 0x3d4233dd, 0x2a1462b3];
const PREFIX = [...Buffer.from('age')];
// 32 bytes take 52 digits, of which the last holds a single bit; six more are the checksum.
const RECIPIENT = new RegExp(`^age1[${BECH32_DIGITS}]{51}[qs][${BECH32_DIGITS}]{6}$`);

/** The check of BIP 173. */
function hasValidChecksum(digits: string): boolean {
  const prefix = [...PREFIX.map((code) => code >> 5), 0, ...PREFIX.map((code) => code & 31)];
  let sum = 1;
  for (const value of [...prefix, ...[...digits].map((digit) => BECH32_DIGITS.indexOf(digit))]) {
    const top = sum >> 25;
    sum = ((sum & 0x1ffffff) << 5) ^ value;
    for (const [bit, term] of BECH32_GENERATOR.entries()) if ((top >> bit) & 1) sum ^= term;
  }
  return sum === 1;
}

/** Why a text is not an X25519 age recipient, or undefined if it is one. Never repeats the text. */
export function recipientProblem(text: string): string | undefined {
  if (/AGE-SECRET-KEY-|AGE-PLUGIN-|PRIVATE KEY/i.test(text)) {
    return 'this is a private key: treat it as exposed, make a new one, and give its public key (`age-keygen -y`)';
  }
  if (/^ssh-|^age1(?:pq|tag|tagpq|yubikey|tpm|se)1/.test(text)) {
    return 'SSH, plugin and post-quantum recipients are not supported; use a key made by `age-keygen`';
  }
  if (!RECIPIENT.test(text)) return 'expected one age public key: "age1" and 58 lower-case letters and digits';
  return hasValidChecksum(text.slice('age1'.length)) ? undefined : 'the age public key has a typo; copy it again';
}

/** The copies of a SOPS document's data key that are encrypted with age. */
export function ageEntries(document: Json): Json[] {
  const sops = valueAt(document, ['sops']);
  return [sops, ...itemsAt(sops, ['key_groups'])].flatMap((group) => itemsAt(group, ['age']));
}

/** The age recipients of a SOPS document, which are none if it uses other keys. Undefined for any other document. */
export function encryptedRecipients(document: Json): string[] | undefined {
  if (textAt(document, ['sops', 'mac']) === undefined) return undefined;
  return ageEntries(document).flatMap((entry) => textAt(entry, ['recipient']) ?? []);
}
