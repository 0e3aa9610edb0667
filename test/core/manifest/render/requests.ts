import { stringify } from 'yaml';

export const CONFIG_MAP = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'settings' } };

/** A request to build `app`. A file is given as its text, or as the value that it holds. */
export function requestFor(files: Record<string, unknown>, root = 'app') {
  const bytesOf = (content) =>
    Buffer.from(typeof content === 'string' || Buffer.isBuffer(content) ? content : stringify(content));
  return { root, files: new Map(Object.entries(files).map(([path, content]) => [path, bytesOf(content)])) };
}

export function builtin(kind: string, fields = {}) {
  return { apiVersion: 'builtin', kind, metadata: { name: 'plugin' }, ...fields };
}

/** A request to render a chart `web` of these files. */
export function helmRequestFor(files: Record<string, unknown>, values = [{}]) {
  const chart = requestFor({ 'Chart.yaml': { apiVersion: 'v2', name: 'web', version: '1.0.0' }, ...files });
  return { chart: { name: 'web', files: chart.files }, releaseName: 'shop', namespace: 'apps', values };
}
