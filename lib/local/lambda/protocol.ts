import * as z from 'zod';

/** What the local cloud sends to a function's process. Payloads stay text, as they do on Lambda. */
export interface Invocation {
  readonly requestId: string;
  readonly deadline: number;
  readonly payload: string;
}

export const replySchema = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('ready') }),
  z.object({ kind: z.literal('returned'), payload: z.string() }),
  z.object({ kind: z.literal('threw'), message: z.string() }),
]);
export type Reply = z.infer<typeof replySchema>;
