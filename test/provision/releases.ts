import { parseSpec } from '#core/records';
import { pickVersion, planRelease } from '../../functions/provision/release/release.ts';

export const APP = { kind: 'Application', namespace: 'shop', name: 'web' } as const;
const CATALOGUE = { kind: 'HelmApplication', namespace: 'shop', name: 'cache' } as const;

export const applicationSpec = (spec = {}) =>
  parseSpec(APP, { helmApplicationRef: { name: 'cache' }, kubeProviderRef: { name: 'prod' }, ...spec });

/** Each of `versions` is merged into a chart at 1.2.0. */
export function catalogueOf(...versions: object[]) {
  const chart = { version: '1.2.0', repo: 'https://charts.example.com', chart: 'cache' };
  return { ...CATALOGUE, spec: parseSpec(CATALOGUE, { versions: versions.map((one) => ({ ...chart, ...one })) }) };
}

export function releaseOf(spec = {}, version = {}) {
  return planRelease(APP, applicationSpec(spec), pickVersion(catalogueOf(version), '*'));
}
