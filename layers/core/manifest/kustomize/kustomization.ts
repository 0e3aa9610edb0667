import * as z from 'zod';
import { listOf } from '#core/data';

export const KUSTOMIZATION_FILES: readonly string[] = ['kustomization.yaml', 'kustomization.yml', 'Kustomization'];

const text = z.string().nullish();
const flag = z.boolean().nullish();
const pairs = z.record(z.string(), z.string()).nullish();

export const selectorSchema = z.object({
  group: text,
  version: text,
  kind: text,
  name: text,
  namespace: text,
  labelSelector: text,
  annotationSelector: text,
});
export type Selector = z.infer<typeof selectorSchema>;

const patchSchema = z.object({
  path: text,
  patch: text,
  target: selectorSchema.nullish(),
  options: z.object({ allowNameChange: flag, allowKindChange: flag }).nullish(),
});

const imageSchema = z.object({ name: z.string(), newName: text, newTag: text, digest: text, tagSuffix: text });
export type ImageEntry = z.infer<typeof imageSchema>;

const generatorOptions = z.object({ disableNameSuffixHash: flag }).nullish();
const generatorSchema = z.object({ name: z.string(), namespace: text, options: generatorOptions });

export const replacementSchema = z.object({
  path: text,
  source: selectorSchema.nullish(),
  targets: listOf(z.object({ select: selectorSchema.nullish() })),
});

/** The fields of a kustomization that Backflow models, or can tell the affected objects of. Others pass through. */
export const kustomizationSchema = z.looseObject({
  apiVersion: text,
  kind: text,
  metadata: z.unknown().optional(),
  sortOptions: z.unknown().optional(),
  validators: z.unknown().optional(),
  resources: listOf(z.string()),
  bases: listOf(z.string()),
  components: listOf(z.string()),
  namespace: text,
  namePrefix: text,
  nameSuffix: text,
  commonLabels: pairs,
  commonAnnotations: pairs,
  labels: listOf(z.looseObject({ pairs, includeSelectors: flag, includeTemplates: flag })),
  images: listOf(imageSchema),
  replicas: listOf(z.object({ name: z.string(), count: z.number().nullish() })),
  patches: listOf(patchSchema),
  patchesJson6902: listOf(patchSchema),
  patchesStrategicMerge: listOf(z.string()),
  configMapGenerator: listOf(generatorSchema),
  secretGenerator: listOf(generatorSchema),
  generatorOptions,
  generators: listOf(z.unknown()),
  helmCharts: listOf(z.unknown()),
  helmChartInflationGenerator: listOf(z.unknown()),
  helmGlobals: z.unknown().optional(),
  replacements: listOf(replacementSchema),
  vars: listOf(z.object({ name: z.string(), objref: selectorSchema })),
});
export type Kustomization = z.infer<typeof kustomizationSchema>;
