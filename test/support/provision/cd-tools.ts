import { expect } from 'vitest';
import type { TestApiServer } from '../api-server.ts';
import { type ApplierKind, apiVersionOf, pathOf } from '../appliers/crds.ts';

// Stand-ins for the controllers of Argo CD and Flux. They install nothing, and act only when a test tells them to.

export type Outcome = 'healthy' | 'degraded' | 'failed';

/** The objects of one kind in one namespace. */
export function objectsOf(api: TestApiServer, kind: ApplierKind, namespace: string) {
  const [apiVersion, base] = [apiVersionOf(kind), pathOf(kind, namespace)];
  async function send(method: string, path: string, body?: unknown) {
    const reply = await api.request('admin', method, base + path, body);
    expect(reply.status, reply.text).toBeLessThan(300);
    return JSON.parse(reply.text);
  }
  return {
    list: async () => (await send('GET', '')).items,
    get: async (name: string) => (await send('GET', `?fieldSelector=metadata.name=${name}`)).items[0],
    create: (object: object) => send('POST', '', { ...object, apiVersion, kind }),
    /** A merge patch. `name/status` reaches the subresource. */
    patch: (name: string, patch: object) => send('PATCH', `/${name}`, patch),
    delete: (name: string) => send('DELETE', `/${name}`),
  };
}

export function argoStatus(spec: Record<string, unknown>, outcome: Outcome, message = '') {
  const { source, destination, ignoreDifferences } = spec;
  const failed = outcome === 'failed';
  return {
    sync: { status: failed ? 'Unknown' : 'Synced', comparedTo: { source, destination, ignoreDifferences } },
    // With nothing installed, nothing is unhealthy.
    health: { status: outcome === 'degraded' ? 'Degraded' : 'Healthy', message },
    conditions: failed ? [{ type: 'ComparisonError', message }] : [],
  };
}

export function fluxStatus(observedGeneration: number, outcome: Outcome, message = '') {
  const condition = (type: string, truth: boolean) => ({
    type,
    status: truth ? 'True' : 'False',
    reason: { healthy: 'InstallSucceeded', degraded: 'TestFailed', failed: 'InstallFailed' }[outcome],
    message,
    observedGeneration,
    lastTransitionTime: '2026-01-01T00:00:00Z',
  });
  return {
    observedGeneration,
    conditions: [condition('Ready', outcome === 'healthy'), condition('Released', outcome !== 'failed')],
  };
}

export function cdTool(api: TestApiServer, driver: 'ArgoCD' | 'Flux', namespace: string) {
  const objects = objectsOf(api, driver === 'ArgoCD' ? 'Application' : 'HelmRelease', namespace);
  return {
    ...objects,
    /** Reports an outcome for the spec that the object has now. */
    async report(name: string, outcome: Outcome = 'healthy', message = '') {
      const { spec, metadata } = await objects.get(name);
      if (driver === 'Flux') {
        await objects.patch(name, { metadata: { finalizers: ['finalizers.fluxcd.io'] } });
        return objects.patch(`${name}/status`, { status: fluxStatus(metadata.generation, outcome, message) });
      }
      await objects.patch(name, { status: null });
      return objects.patch(name, { status: argoStatus(spec, outcome, message) });
    },
    /** Ends a deletion, as the tool does once the release is gone. */
    finalize: (name: string) => objects.patch(name, { metadata: { finalizers: null } }),
  };
}
