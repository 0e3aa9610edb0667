import { deserialize, serialize } from 'node:v8';
import { brotliCompressSync, brotliDecompressSync, constants } from 'node:zlib';
import * as z from 'zod';
import { issueSchema } from '#core/data';
import { type BuildRequest, buildFailed, MIB } from './contract.ts';

/** As base64 this leaves room in Lambda's 6 MiB for the rest of a payload. */
const MAX_PACKED_BYTES = 4.4 * MIB;

/** Fast, and with a window that reaches back over the repeated schemas of large CRDs. */
const COMPRESSION = { [constants.BROTLI_PARAM_QUALITY]: 2, [constants.BROTLI_PARAM_LGWIN]: 24 };

/** What the render function is invoked with. */
export const renderEventSchema = z.object({ tool: z.literal('kustomize'), input: z.string() });
export type RenderEvent = z.infer<typeof renderEventSchema>;

export const renderReplySchema = z.union([z.object({ output: z.string() }), z.object({ issue: issueSchema })]);
export type RenderReply = z.infer<typeof renderReplySchema>;

const requestSchema = z.object({ root: z.string(), files: z.map(z.string(), z.instanceof(Buffer)) });

function pack(bytes: Buffer, root: string, what: string): string {
  try {
    return brotliCompressSync(bytes, { params: COMPRESSION, maxOutputLength: Math.floor(MAX_PACKED_BYTES) }).toString(
      'base64',
    );
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
    throw buildFailed(root, `compressed, ${what} more than ${MAX_PACKED_BYTES / MIB} MiB; split the folder`);
  }
}

export function unpack(text: string): Buffer {
  return brotliDecompressSync(Buffer.from(text, 'base64'));
}

export function packRequest({ root, files }: BuildRequest): string {
  return pack(serialize({ root, files: new Map(files) }), root, 'its files are');
}

export function unpackRequest(text: string): BuildRequest {
  return requestSchema.parse(deserialize(unpack(text)));
}

export function packOutput(output: Buffer, root: string): string {
  return pack(output, root, 'its output is');
}
