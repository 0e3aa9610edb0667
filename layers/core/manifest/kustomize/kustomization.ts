import * as z from 'zod';

export const KUSTOMIZATION_FILES: readonly string[] = ['kustomization.yaml', 'kustomization.yml', 'Kustomization'];

const text = z.string().nullish();
const flag = z.boolean().nullish();
const pairs = z.record(z.string(), z.string()).nullish();
const list = <Item extends z.ZodType>(item: Item) =>
  z
    .array(item)
    .nullish()
    .transform((items) => items ?? []);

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
  targets: list(z.object({ select: selectorSchema.nullish() })),
});

/** The fields of a kustomization that Backflow models, or can tell the affected objects of. Others pass through. */
export const kustomizationSchema = z.looseObject({
  apiVersion: text,
  kind: text,
  metadata: z.unknown().optional(),
  sortOptions: z.unknown().optional(),
  validators: z.unknown().optional(),
  resources: list(z.string()),
  bases: list(z.string()),
  components: list(z.string()),
  namespace: text,
  namePrefix: text,
  nameSuffix: text,
  commonLabels: pairs,
  commonAnnotations: pairs,
  labels: list(z.looseObject({ pairs, includeSelectors: flag, includeTemplates: flag })),
  images: list(imageSchema),
  replicas: list(z.object({ name: z.string(), count: z.number().nullish() })),
  patches: list(patchSchema),
  patchesJson6902: list(patchSchema),
  patchesStrategicMerge: list(z.string()),
  configMapGenerator: list(generatorSchema),
  secretGenerator: list(generatorSchema),
  generatorOptions,
  generators: list(z.unknown()),
  helmCharts: list(z.unknown()),
  helmChartInflationGenerator: list(z.unknown()),
  helmGlobals: z.unknown().optional(),
  replacements: list(replacementSchema),
  vars: list(z.object({ name: z.string(), objref: selectorSchema })),
});
export type Kustomization = z.infer<typeof kustomizationSchema>;
