import * as z from 'zod';
import type { Slot } from './item-codec.ts';
import { itemKeys } from './keys.ts';

export const RECEIVER_TYPES = ['github', 'gitlab', 'gitea', 'bitbucket', 'generic-hmac'] as const;
export type ReceiverType = (typeof RECEIVER_TYPES)[number];

/** What the ingress needs to take a receiver's deliveries. Checking a signature takes the secret itself, not a hash. */
const receiverSchema = z.object({
  namespace: z.string(),
  name: z.string(),
  type: z.enum(RECEIVER_TYPES),
  secretName: z.string(),
});
export type Receiver = z.infer<typeof receiverSchema>;

/** `id` is the last part of the webhook's path. */
export function receiverSlot(id: string): Slot<Receiver> {
  return { ...itemKeys.receiver(id), schema: receiverSchema };
}
