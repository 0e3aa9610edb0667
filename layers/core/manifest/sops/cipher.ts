import { createCipheriv, createDecipheriv, randomBytes } from 'node:crypto';
import { Problem } from '#core/data';
import type { KeyPath } from './leaves.ts';

const IV_BYTES = 32;
const TAG_BYTES = 16;
const ENCRYPTED = /^ENC\[AES256_GCM,data:([^,]+),iv:([^,]+),tag:([^,]+),type:(\w+)\]$/;

export interface Plaintext {
  text: string;
  type: string;
}

/** AES-GCM authenticates a value's path with it, so that it cannot be moved to another key. */
export function additionalDataOf(path: KeyPath): string {
  return `${path.join(':')}:`;
}

export function isEncrypted(value: unknown): value is string {
  return typeof value === 'string' && ENCRYPTED.test(value);
}

/** One value in SOPS's `ENC[...]` form. The format has none for the empty string, which stays as it is. */
export function encryptValue({ text, type }: Plaintext, key: Uint8Array, additionalData: string): string {
  if (text === '') return '';
  const iv = randomBytes(IV_BYTES);
  const cipher = createCipheriv('aes-256-gcm', key, iv).setAAD(Buffer.from(additionalData));
  const data = Buffer.concat([cipher.update(text, 'utf8'), cipher.final()]).toString('base64');
  const tag = cipher.getAuthTag().toString('base64');
  return `ENC[AES256_GCM,data:${data},iv:${iv.toString('base64')},tag:${tag},type:${type}]`;
}

/** Undefined if the value was changed or moved. */
export function decryptValue(encrypted: string, key: Uint8Array, additionalData: string): Plaintext | undefined {
  const [, data = '', iv = '', tag = '', type = ''] = ENCRYPTED.exec(encrypted) ?? [];
  try {
    const decipher = createDecipheriv('aes-256-gcm', key, Buffer.from(iv, 'base64'), { authTagLength: TAG_BYTES });
    decipher.setAAD(Buffer.from(additionalData)).setAuthTag(Buffer.from(tag, 'base64'));
    return { text: Buffer.concat([decipher.update(data, 'base64'), decipher.final()]).toString(), type };
  } catch {
    return undefined;
  }
}

/** The message never holds a value of the document, or a key. */
export class SopsError extends Problem<'InvalidRecipient' | 'EncryptionFailed' | 'DecryptionFailed'> {}
