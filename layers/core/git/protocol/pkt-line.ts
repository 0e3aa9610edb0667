import { GitError, malformed, overLimit } from '../base/errors.ts';
import { LIMITS } from '../base/limits.ts';

export const FLUSH = '0000';
export const DELIMITER = '0001';
const MAX_PACKET_BYTES = 65520;
const BAND = { data: 1, progress: 2, fatal: 3 } as const;

/** Makes a host's message safe to show. */
export type Clean = (text: string) => string;

export function packet(text: string): string {
  return (Buffer.byteLength(text) + 4).toString(16).padStart(4, '0') + text;
}

export function lines(texts: readonly string[]): string {
  return texts.map((text) => packet(`${text}\n`)).join('');
}

/** The length that the packet at `position` declares, its four digits included. */
export function packetLength(bytes: Buffer, position: number): number {
  const digits = bytes.toString('latin1', position, position + 4);
  const length = Number.parseInt(digits, 16);
  if (!/^[0-9a-f]{4}$/i.test(digits) || length === 3 || length > MAX_PACKET_BYTES) {
    throw malformed("a reply that is cut short or not in Git's protocol");
  }
  return length;
}

/** Reads a whole reply packet by packet. One that ends where a packet should follow is an error. */
export class PacketReader {
  readonly #bytes: Buffer;
  readonly #clean: Clean;
  #position = 0;
  #packets = 0;

  constructor(bytes: Buffer, clean: Clean) {
    this.#bytes = bytes;
    this.#clean = clean;
  }

  get rest(): Buffer {
    return this.#bytes.subarray(this.#position);
  }

  /** The next packet's payload, or `undefined` at a flush or delimiter. */
  next(): Buffer | undefined {
    if (++this.#packets > LIMITS.packets) throw overLimit(`the host sent more than ${LIMITS.packets} packets at once`);
    const start = this.#position;
    const length = packetLength(this.#bytes, start);
    this.#position += Math.max(length, 4);
    if (length < 4) return undefined;
    if (this.#position > this.#bytes.length) throw malformed('a reply that is cut short');
    const payload = this.#bytes.subarray(start + 4, this.#position);
    if (payload.toString('latin1', 0, 4) === 'ERR ') throw this.#failure(payload.toString('utf8', 4));
    return payload;
  }

  line(): string | undefined {
    return this.next()?.toString().replace(/\n$/, '');
  }

  /** The lines up to the next flush or delimiter. */
  section(): string[] {
    const found: string[] = [];
    for (let line = this.line(); line !== undefined; line = this.line()) found.push(line);
    return found;
  }

  /** Splits the side band, up to its flush. `messages` is not yet cleaned. */
  sideBand(): { data: Buffer; messages: string } {
    const data: Buffer[] = [];
    const messages: Buffer[] = [];
    for (let payload = this.next(); payload; payload = this.next()) {
      const band = payload[0] ?? BAND.progress;
      if (band === BAND.data) data.push(payload.subarray(1));
      else if (band === BAND.progress) messages.push(payload.subarray(1));
      else if (band === BAND.fatal) throw this.#failure(`${Buffer.concat(messages)} ${payload.subarray(1)}`);
      else throw malformed('an unknown side band');
    }
    return { data: Buffer.concat(data), messages: Buffer.concat(messages).toString() };
  }

  #failure(text: string): GitError {
    return new GitError('ProtocolError', `the Git host said "${this.#clean(text)}"; check the repository on the host`);
  }
}
