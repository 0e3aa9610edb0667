import * as z from 'zod';

/** The newest `reconcileRequestedAt`, and when it was first seen. */
export const seenRequestSchema = z.object({ value: z.string(), at: z.number() });
export type SeenRequest = z.infer<typeof seenRequestSchema>;

interface Requestable {
  readonly requests: { readonly reconcileRequestedAt?: string };
  readonly facts?: { readonly request?: SeenRequest };
}

export function seeRequest({ requests, facts }: Requestable, now: number): SeenRequest | undefined {
  const value = requests.reconcileRequestedAt;
  if (value === undefined) return undefined;
  return value === facts?.request?.value ? facts.request : { value, at: now };
}

/** Whether a request still awaits its retry. A failure from before the request does not answer it. */
export function awaitsRetry(request: SeenRequest | undefined, failure: { readonly at: number } | undefined): boolean {
  return request !== undefined && failure !== undefined && failure.at < request.at;
}
