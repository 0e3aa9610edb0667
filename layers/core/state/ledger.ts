import * as z from 'zod';
import { digest, jsonObjectSchema, type ObjectRef, objectRefSchema } from '#core/data';
import type { ObjectMetadata } from '#core/kube/metadata';
import { requestSchema } from './change.ts';
import type { Slot } from './item-codec.ts';
import { itemKeys } from './keys.ts';

/** A cleaned object. `keep` lists the ignored paths, at which a document keeps whatever it has. */
export const contentSchema = z.object({
  document: jsonObjectSchema,
  keep: z.array(z.array(z.union([z.string(), z.number()])).readonly()),
});
export type Content = z.infer<typeof contentSchema>;

/** A claimed applier's write. `after` and `at` are the version and the `seenAt` of the state before it. */
const applySchema = z.object({ after: z.string(), at: z.number(), recreated: z.boolean().optional() });

/** `through` and `until` are the version and time after the apply. */
const pastApplySchema = applySchema.extend({ through: z.string(), until: z.number() });
export type PastApply = z.infer<typeof pastApplySchema>;

/** The newest state of an object that the committer has accounted for. */
const liveSchema = z.object({
  uid: z.string(),
  resourceVersion: z.string(),
  generation: z.number().optional(),
  /** When each field manager last wrote; see `managerTimes`. */
  managers: z.record(z.string(), z.number()),
  /** How many fields they own. An edit that only removes fields leaves no time, but lowers this. */
  owned: z.number(),
  /** Of the cleaned content; keyed for a sensitive type, and empty after a scale. */
  hash: z.string(),
  /** Lets an inventory tell from metadata alone that only `status` changed. */
  metadataHash: z.string().optional(),
  replicas: z.number().optional(),
  /** The version of a scale that came after `resourceVersion`. What lies between the two may still arrive. */
  scaledAt: z.string().optional(),
  autoscaled: z.boolean().optional(),
  /** Something applies its document, so an edit in Git may be on its way to the cluster. */
  tracked: z.boolean().optional(),
  /** A controller owns or generates it, which metadata alone cannot always tell. */
  generated: z.boolean().optional(),
  /** No rule selects it now, so its document is left alone. */
  outOfScope: z.boolean().optional(),
  /** The content, where the next change has to be merged by field. Never for a sensitive type. */
  base: contentSchema.optional(),
  /** The state before a claimed applier's write. An edit from between the two may still arrive, and is then rescued. */
  applied: applySchema.extend({ base: jsonObjectSchema.optional() }).optional(),
});
export type LiveState = z.infer<typeof liveSchema>;

/** A commit that changed the object's document. It tells a late event from a repeated or empty one. */
const publicationSchema = z.object({
  commit: z.string(),
  uid: z.string().optional(),
  /** Both are missing for a removal. */
  resourceVersion: z.string().optional(),
  hash: z.string().optional(),
  /** When the credited request began, or the state was read. */
  at: z.number(),
  users: z.array(z.string()),
});
export type Publication = z.infer<typeof publicationSchema>;

export const ledgerEntrySchema = z.object({
  object: objectRefSchema,
  /** As last seen, so that the document can be found after its type has gone. */
  type: z.object({ kind: z.string(), version: z.string() }).optional(),
  live: liveSchema.optional(),
  /** When the request behind the newest state began, or the read that showed it. */
  seenAt: z.number(),
  /** By our clock, a time by which that state had come about. A read begun later is newer than this entry. */
  knownAt: z.number(),
  /** When a read showed that the cluster had gone backwards. Events from before then are skipped. */
  restoredAt: z.number().optional(),
  /** When a complete inventory first lacked the object, or a delete was kept. */
  missedSince: z.number().optional(),
  /** Uids of deleted objects of this name, oldest first. */
  tombstones: z.array(z.string()),
  /** Short hashes of the newest audit ids. */
  auditIds: z.array(z.string()),
  /** The document as last published. An empty fingerprint says that Git may hold more than the cluster. */
  document: z.object({ path: z.string(), fingerprint: z.string() }).optional(),
  /** An image update changed the document, so it counts as tracked: that edit stays, and changes merge by field. */
  automated: z.boolean().optional(),
  history: z.array(publicationSchema),
  /** Recent applies after which the object has changed again. An edit that one of them undid is reported. */
  pastApplies: z.array(pastApplySchema).optional(),
  /** Keys of the journal entries in which this object's changes wait. */
  waiting: z.array(z.string()).optional(),
  /** Why those changes were set aside, if they could not be written. */
  refused: z.string().optional(),
  /** Only in the entry that stands for a namespace's contents: who deleted it, and when it was seen to be gone. */
  deletion: z.object({ request: requestSchema, endedAt: z.number().optional() }).optional(),
});
export type LedgerEntry = z.infer<typeof ledgerEntrySchema>;

export function emptyLedgerEntry(object: ObjectRef): LedgerEntry {
  return { object, seenAt: 0, knownAt: 0, tombstones: [], auditIds: [], history: [] };
}

/** When each field manager last wrote the object itself. `status` is not mirrored, and `scale` carries no time. */
export function managerTimes({ managedFields }: ObjectMetadata): Record<string, number> {
  const writes = managedFields.filter(({ subresource }) => subresource !== 'status' && subresource !== 'scale');
  return Object.fromEntries(writes.map(({ manager, operation, time = 0 }) => [`${operation} ${manager}`, time]));
}

/** Unchanged as long as nothing but `status` is. Only a type with `generation` can give that promise. */
export function metadataHash(metadata: ObjectMetadata): string | undefined {
  const { uid, generation, labels, annotations, ownerReferences, finalizers } = metadata;
  if (generation === undefined) return undefined;
  const parts = [uid, generation, labels, annotations, ownerReferences, finalizers, managerTimes(metadata)];
  return digest(parts).slice(0, 16);
}

export function ledgerSlot(partition: string, object: ObjectRef): Slot<LedgerEntry> {
  return { ...itemKeys.ledgerEntry(partition, object), schema: ledgerEntrySchema };
}
