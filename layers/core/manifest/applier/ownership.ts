import { type JsonObject, textAt } from '#core/data';

/** The kinds that apply objects of their own, by the prefix of the labels that they put on those. */
const RENDERERS = { 'helm.toolkit.fluxcd.io': 'HelmRelease', 'resourceset.fluxcd.controlplane.io': 'ResourceSet' };

/** The `HelmRelease` or `ResourceSet` that made an object, by kind and name. */
export function rendererOf(object: JsonObject): string | undefined {
  const label = (key: string): string | undefined => textAt(object, ['metadata', 'labels', key]);
  const [prefix, kind] = Object.entries(RENDERERS).find(([one]) => label(`${one}/name`)) ?? [];
  return kind && `${kind} ${label(`${prefix}/namespace`)}/${label(`${prefix}/name`)}`;
}
