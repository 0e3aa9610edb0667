import * as z from 'zod';
import { isJsonObject, type Json, type JsonObject, messageOf, textAt } from '#core/data';
import type { Transform } from '#core/manifest/applier';
import { identityOf } from '#core/manifest/kustomize';
import { listKeyOf, parseFieldPattern } from '#core/manifest/object';
import { readManifestFile } from '#core/manifest/yaml';
import { type Applier, unsupported } from './applier.ts';

// The kustomize settings that Flux and Argo CD both let an applier add to a folder.

export const patchesSchema = z
  .array(z.object({ patch: z.string().optional(), target: z.record(z.string(), z.string()).optional() }))
  .default([]);

export const pairsSchema = z.record(z.string(), z.string()).default({});

/** Where the built-in workloads keep a pod's template. */
export const POD_TEMPLATES: readonly string[] = ['/spec/template', '/spec/jobTemplate/spec/template'];

const IDENTITY = ['/apiVersion', '/kind', '/metadata/name', '/metadata/namespace'];

function below(pointer: string, key: string): string {
  return `${pointer}/${key.replaceAll('~', '~0').replaceAll('/', '~1')}`;
}

/** The same keys set in each of several maps, on every object. */
export function keyTransforms(maps: readonly string[], keys: readonly string[]): Transform[] {
  return keys.length > 0 ? [{ match: {}, fields: maps.flatMap((map) => keys.map((key) => below(map, key))) }] : [];
}

/** `name` is the image as the live object has it, after the applier's change. */
export function imageTransform(name: string): Transform {
  const pods = ['', ...POD_TEMPLATES];
  const fields = pods.flatMap((pod) => ['containers', 'initContainers'].map((list) => `${pod}/spec/${list}/*/image`));
  return { match: {}, fields, image: name };
}

/** The fields that a value sets. In a list with a natural key, those are the named items' other fields. */
function leavesOf(value: Json | undefined, pointer: string): string[] {
  if (Array.isArray(value)) {
    const [key, second] = listKeyOf(pointer.split('/').slice(1), value) ?? [];
    if (key === undefined || second !== undefined) return [pointer];
    return value.filter(isJsonObject).flatMap(({ [key]: label, ...rest }) => {
      const item = below(pointer, String(label));
      // A patch edits an existing container, but may add any other item whole, name included.
      return /ontainers$/.test(pointer) && !('$patch' in rest) ? leavesBelow(rest, item) : [item];
    });
  }
  const whole = !isJsonObject(value) || '$patch' in value || Object.keys(value).length === 0;
  return whole ? [pointer] : leavesBelow(value, pointer);
}

function leavesBelow(map: JsonObject, pointer: string): string[] {
  return Object.entries(map).flatMap(([key, item]) => (key.startsWith('$') ? [] : leavesOf(item, below(pointer, key))));
}

function operationFields(operation: Json): string[] {
  const op = textAt(operation, ['op']);
  if (op === 'test') return [];
  const pointers = [textAt(operation, ['path']), op === 'move' ? textAt(operation, ['from']) : undefined];
  // Adding or removing an item moves the others, so the whole list is the patch's.
  return pointers
    .filter((pointer) => pointer !== undefined)
    .map((pointer) => (op === 'replace' ? pointer : pointer.replace(/\/(-|\d+)$/, '')));
}

function patchTransform(patch: Json, target: Transform['target']): Transform {
  if (Array.isArray(patch)) return { match: {}, target, fields: patch.flatMap(operationFields) };
  if (!isJsonObject(patch)) throw new Error('it is neither a map nor a list');
  const fields = leavesBelow(patch, '').filter((pointer) => !IDENTITY.includes(pointer));
  if (target) return { match: {}, target, fields };
  const identity = identityOf(patch);
  if (!identity) throw new Error('it names no object');
  const { group, kind, namespace, name } = identity;
  return { match: { group, kind, name, ...(namespace && { namespace }) }, fields };
}

/** Throws `UnsupportedSource` for a patch that cannot be read, or that renames an object. */
export function patchTransforms(applier: Applier, patches: z.infer<typeof patchesSchema>): Transform[] {
  return patches.flatMap(({ patch, target }, index) => {
    try {
      if (patch === undefined) throw new Error('it is not inline');
      const transforms = readManifestFile(patch, 'yaml').documents.map(({ value }) => patchTransform(value, target));
      for (const { fields } of transforms) fields.forEach(parseFieldPattern);
      return transforms;
    } catch (error) {
      const advice = "move it into the folder's kustomization.yaml";
      throw unsupported(
        applier,
        `has a patch (number ${index + 1}) that cannot be modelled; ${advice}. ${messageOf(error)}`,
      );
    }
  });
}

/** Throws `UnsupportedSource` if any of these settings is in use. */
export function refuseSettings(applier: Applier, at: string, settings: Readonly<Record<string, unknown>>): void {
  const used = Object.entries(settings).find(([, value]) => (Array.isArray(value) ? value.length > 0 : value));
  if (!used) return;
  const why = "so its objects cannot be traced back to the folder's files";
  throw unsupported(applier, `sets ${at}.${used[0]}, ${why}; remove it, or say the same in the folder itself`);
}
