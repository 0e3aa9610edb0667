import * as z from 'zod';
import { type Json, type JsonObject, matchesGlob, textAt } from '#core/data';
import { identityOf, imagesOf, NotModelled, rewriteImage, selects } from '#core/manifest/kustomize';
import { type FieldPattern, parseFieldPattern } from '#core/manifest/object';
import { HOLD_ANNOTATION, PREVIOUS_STATE_ANNOTATION, SWITCH_PATHS } from './hold-marks.ts';

/** Fields that an applier sets after it has read the folder. In `match`, `*` stands for any text. */
export const transformSchema = z.object({
  match: z.object({ group: z.string(), kind: z.string(), namespace: z.string(), name: z.string() }).partial(),
  /** As in a target's `ignore.fields`. */
  fields: z.array(z.string()),
  /** Narrows `match` to what a kustomize patch with this target selects. */
  target: z.record(z.string(), z.string()).optional(),
  /** What the applier puts around names afterwards. `match` and `target` fit a name with or without. */
  affixes: z.object({ prefix: z.string(), suffix: z.string() }).optional(),
  /** Narrows `fields` to those that hold an image of this name. */
  image: z.string().optional(),
});
export type Transform = z.infer<typeof transformSchema>;

/** What cannot be evaluated counts as a match: writing an applier's own value back is the worse mistake. */
function unlessRuledOut(matches: () => boolean): boolean {
  try {
    return matches();
  } catch (error) {
    if (error instanceof NotModelled) return true;
    throw error;
  }
}

function withoutAffixes(name: string, { prefix, suffix }: NonNullable<Transform['affixes']>): string {
  return name.startsWith(prefix) && name.endsWith(suffix)
    ? name.slice(prefix.length, name.length - suffix.length)
    : name;
}

function fieldsOf({ match, target, affixes, image, fields }: Transform, object: JsonObject): FieldPattern[] {
  const identity = identityOf(object);
  if (!identity) return [];
  const history = affixes ? [{ ...identity, name: withoutAffixes(identity.name, affixes) }, identity] : [identity];
  const keys = ['group', 'kind', 'namespace', 'name'] as const;
  if (!history.some((one) => keys.every((key) => matchesGlob(match[key] ?? '*', one[key])))) return [];
  if (target && !unlessRuledOut(() => selects(target, object, history))) return [];
  if (image === undefined) return fields.map(parseFieldPattern);
  return [...imagesOf(object)]
    .filter(([, value]) => unlessRuledOut(() => rewriteImage(value, { name: image }) !== undefined))
    .map(([path]) => path.slice(1).replace(/[[\]]/g, '').split('/'));
}

/** The fields of a live object that its applier sets after reading the folder. They are never written back. */
export function transformedFields(object: JsonObject, transforms: readonly Transform[]): FieldPattern[] {
  return transforms.flatMap((transform) => fieldsOf(transform, object));
}

/** The fields that a claim has set, if the object is a held applier. No target mirrors them. */
export function holdFields(object: Json): FieldPattern[] {
  const annotation = (key: string): string[] => ['metadata', 'annotations', key];
  if (textAt(object, annotation(HOLD_ANNOTATION)) === undefined) return [];
  const switchPath = textAt(object, ['kind']) === 'Application' ? SWITCH_PATHS.ArgoCD : SWITCH_PATHS.Flux;
  return [switchPath, ['operation'], annotation(HOLD_ANNOTATION), annotation(PREVIOUS_STATE_ANNOTATION)];
}
