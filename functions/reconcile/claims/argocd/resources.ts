import * as z from 'zod';
import { jsonObjectSchema } from '#core/data';
import { pairsSchema, patchesSchema } from '../applier/transforms.ts';

const text = z.string().optional();
const flag = z.boolean().optional();
const texts = z.array(z.string()).default([]);
const anything = z.unknown().optional();

const source = z.object({
  repoURL: z.string(),
  path: z.string().default(''),
  targetRevision: z.string().default(''),
  chart: text,
  ref: text,
  helm: z.object({ valueFiles: texts }).optional(),
  plugin: anything,
  directory: z.object({ recurse: flag, include: text, exclude: text }).default({}),
  kustomize: z
    .object({
      namespace: text,
      namePrefix: text,
      nameSuffix: text,
      components: texts,
      ignoreMissingComponents: flag,
      commonLabels: pairsSchema,
      commonAnnotations: pairsSchema,
      labelWithoutSelector: flag,
      labelIncludeTemplates: flag,
      images: texts,
      replicas: z.array(z.object({ name: z.string() })).default([]),
      patches: patchesSchema,
    })
    .prefault({}),
});
export type ApplicationSource = z.infer<typeof source>;

const operation = z.object({ info: z.array(z.object({ name: z.string(), value: z.string() })).default([]) });

export const applicationSchema = z.object({
  spec: z.object({
    source: source.optional(),
    sources: z.array(source).default([]),
    sourceHydrator: anything,
    syncPolicy: z
      .object({
        automated: z.object({ prune: flag }).optional(),
        syncOptions: texts,
        retry: jsonObjectSchema.optional(),
      })
      .prefault({}),
  }),
  operation: operation.nullish(),
  status: z
    .object({
      resources: z.array(z.unknown()).default([]),
      sourceType: text,
      operationState: z
        .object({
          operation,
          phase: z.string(),
          message: z.string().default(''),
          syncResult: z
            .object({ revision: text, revisions: texts, resources: z.array(z.unknown()).nullish() })
            .optional(),
        })
        .nullish(),
    })
    .prefault({}),
});
export type Application = z.infer<typeof applicationSchema>;

export const applicationSetSchema = z.object({
  spec: z.object({
    strategy: z.object({ type: text }).optional(),
    ignoreApplicationDifferences: z
      .array(z.object({ name: text, jsonPointers: texts, jqPathExpressions: texts }))
      .default([]),
  }),
});
