import * as z from 'zod';
import type { ListedType } from '#core/kube';
import { pairsSchema, patchesSchema } from '../applier/transforms.ts';

export const KUSTOMIZATION: ListedType = {
  group: 'kustomize.toolkit.fluxcd.io',
  version: 'v1',
  resource: 'kustomizations',
  kind: 'Kustomization',
};

export const GIT_REPOSITORY: ListedType = {
  group: 'source.toolkit.fluxcd.io',
  version: 'v1',
  resource: 'gitrepositories',
  kind: 'GitRepository',
};

/** Flux copies its value to `status.lastHandledReconcileAt` at the end of every reconcile, even one that did nothing. */
export const REQUESTED_AT = 'reconcile.fluxcd.io/requestedAt';

const text = z.string().optional();
const items = z.array(z.unknown()).optional();
const reference = z.object({ name: z.string(), namespace: text });

const status = z.object({
  lastHandledReconcileAt: text,
  conditions: z.array(z.object({ type: z.string(), status: z.string(), reason: text, message: text })).default([]),
});

export const kustomizationSchema = z.object({
  spec: z.object({
    sourceRef: reference.extend({ kind: z.string() }),
    path: z.string().default(''),
    suspend: z.boolean().optional(),
    dependsOn: z.array(reference.extend({ readyExpr: text })).default([]),
    decryption: z.unknown().optional(),
    postBuild: z.object({ substitute: pairsSchema, substituteFrom: items, substituteStrategy: text }).prefault({}),
    targetNamespace: text,
    namePrefix: text,
    nameSuffix: text,
    components: z.array(z.string()).default([]),
    ignoreMissingComponents: z.boolean().optional(),
    buildMetadata: z.array(z.string()).default([]),
    commonMetadata: z.object({ labels: pairsSchema, annotations: pairsSchema }).prefault({}),
    images: z.array(z.object({ name: z.string(), newName: text })).default([]),
    patches: patchesSchema,
  }),
  status: status.extend({ lastAppliedRevision: text }).prefault({}),
});

export const gitRepositorySchema = z.object({
  spec: z.object({
    url: z.string(),
    ref: z.object({ branch: text, name: text, tag: text, semver: text, commit: text }).default({}),
    include: items,
    ignore: z.string().default(''),
    sparseCheckout: z.array(z.string()).default([]),
    verify: z.unknown().optional(),
    suspend: z.boolean().optional(),
  }),
  status: status.extend({ artifact: z.object({ revision: z.string() }).optional() }).prefault({}),
});
export type GitRepository = z.infer<typeof gitRepositorySchema>;

/** The commit in a revision such as `main@sha1:<commit>`. */
export function commitOf(revision: string | undefined): string | undefined {
  return revision?.split(/[:/]/).at(-1);
}

/** The `Ready` condition, with its reason and message as one text. */
export function readyCondition({ conditions }: z.infer<typeof status>): {
  status: string;
  reason: string;
  detail: string;
} {
  const { status = 'Unknown', reason = '', message = '' } = conditions.find(({ type }) => type === 'Ready') ?? {};
  return { status, reason, detail: `${reason}: ${message}`.slice(0, 2000) };
}
