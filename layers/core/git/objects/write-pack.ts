import { createHash } from 'node:crypto';
import { deflateSync } from 'node:zlib';
import { varint } from './delta.ts';
import { contentOf, type GitObject } from './git-object.ts';
import { PACK_TYPES, REF_DELTA } from './read-pack.ts';

/** Below this, setting zlib up costs more time than sending the bytes. */
const MIN_COMPRESSED_BYTES = 512;

/**
 * Packs new objects, given with each base before its deltas. A base that is not among them must be on the remote;
 * only a thin pack may refer to it.
 */
export function writePack(objects: Iterable<GitObject>, { thin }: { thin: boolean }): Buffer {
  const header = Buffer.from('PACK\0\0\0\x02\0\0\0\0', 'latin1');
  const parts: Buffer[] = [header];
  const available = new Set<string>();
  let count = 0;
  for (const object of objects) {
    // A tree that changes back would otherwise be both a base and its own descendant, which Git rejects.
    if (available.has(object.oid)) continue;
    const { base } = object;
    if (base && !object.deflated && (thin || available.has(base.oid))) {
      available.add(base.oid);
      parts.push(entryHeader(REF_DELTA, object.payload.length), Buffer.from(base.oid, 'hex'), deflate(object.payload));
    } else {
      parts.push(entryHeader(PACK_TYPES.indexOf(object.type), object.size), deflate(contentOf(object)));
    }
    available.add(object.oid);
    count++;
  }
  header.writeUInt32BE(count, 8);
  const body = Buffer.concat(parts);
  return Buffer.concat([body, createHash('sha1').update(body).digest()]);
}

function entryHeader(code: number, size: number): Buffer {
  const first = (code << 4) | (size & 0x0f);
  return Buffer.from(size < 16 ? [first] : [first | 0x80, ...varint(size >>> 4)]);
}

function deflate(content: Buffer): Buffer {
  if (content.length >= MIN_COMPRESSED_BYTES) return deflateSync(content, { level: 1, chunkSize: content.length + 64 });
  // A zlib stream of one stored block, then its Adler-32 sum.
  const { length } = content;
  const stream = Buffer.allocUnsafe(length + 11);
  stream.set([0x78, 0x01, 0x01, length, length >> 8, ~length, ~length >> 8]);
  content.copy(stream, 7);
  let low = 1;
  let high = 0;
  for (const byte of content) {
    low += byte;
    high += low;
  }
  stream.writeUInt16BE(high % 65521, length + 7);
  stream.writeUInt16BE(low % 65521, length + 9);
  return stream;
}
