import { type JsonObject, stringifyJson } from '#core/data';
import type { Identity } from './identity.ts';
import { kustomizationSchema, replacementSchema, type Selector } from './kustomization.ts';
import { fileAndLine, type Layer } from './layer.ts';
import { selects } from './selector.ts';

const GENERATING_FIELDS = ['helmCharts', 'helmChartInflationGenerator', 'generators'] as const;

/** Says that a field affects an object in a way that Backflow does not model. */
export function notModelledAt(layer: Layer, field: string, what: string = `\`${field}\``): string {
  return `${fileAndLine(layer, field)}: Backflow does not model ${what}; change the object in Git, or move it out of its reach`;
}

function isEmpty(value: unknown): boolean {
  return !value || (typeof value === 'object' && Object.keys(value).length === 0);
}

/** Why the layer's effect on this object cannot be told, leaving its patches and images aside. */
export function unmodelledReason(layer: Layer, document: JsonObject, history: readonly Identity[]): string | undefined {
  const { settings, broken } = layer;
  if (broken) return `${broken.path}:${broken.line ?? 1}: ${broken.message}`;
  const unknown = Object.keys(settings).find(
    (field) => !Object.hasOwn(kustomizationSchema.shape, field) && !isEmpty(settings[field]),
  );
  if (unknown) return notModelledAt(layer, unknown);
  const modelled = ['pairs', 'includeSelectors', 'includeTemplates'];
  const option = settings.labels.flatMap(Object.keys).find((key) => !modelled.includes(key));
  if (option) return notModelledAt(layer, 'labels', `\`${option}\` in \`labels\``);
  if (layer.replaced.some((selector) => selects(selector, document, history))) {
    return notModelledAt(layer, 'replacements');
  }
  const usesVariable = settings.vars.some(
    ({ name, objref }) => selects(objref, document, history) || stringifyJson(document).includes(`$(${name})`),
  );
  return usesVariable ? notModelledAt(layer, 'vars') : undefined;
}

/** Why the layer may give objects that Backflow cannot see, if it may. */
export function unknownObjectsReason(layer: Layer): string | undefined {
  const [unreadable] = layer.unreadable;
  if (unreadable) return `${fileAndLine(layer, 'resources')}: ${unreadable}`;
  const field =
    GENERATING_FIELDS.find((name) => layer.settings[name].length > 0) ??
    layer.patches.find((patch) => patch.renames)?.field;
  if (!field) return undefined;
  const fix = 'commit the objects themselves, or add this one in Git';
  return `${fileAndLine(layer, field)}: Backflow cannot tell which objects \`${field}\` gives; ${fix}`;
}

/** What replacements read or write. One that cannot be understood selects everything. */
export function replacementSelectors(replacements: unknown): Selector[] {
  return [replacements].flat().flatMap((replacement) => {
    const { data } = replacementSchema.safeParse(replacement);
    return data ? [...(data.source ? [data.source] : []), ...data.targets.map(({ select }) => select ?? {})] : [{}];
  });
}
