import { describe, expect, it } from 'vitest';
import { type JsonObject, Problem } from '#core/data';
import type { Cluster } from '#core/kube';
import type { Hold } from '../../../functions/reconcile/claims/applier/hold.ts';
import { followOperation } from '../../../functions/reconcile/claims/applying/drive-operation.ts';
import { fluxDriver } from '../../../functions/reconcile/claims/flux/driver.ts';
import { type ApplierLock, endHold } from '../../../functions/reconcile/claims/holding/applier-lock.ts';
import type { ClaimRun } from '../../../functions/reconcile/claims/run/claim-run.ts';
import { kustomization } from './appliers.ts';

const HOLD: Hold = { applierUid: 'uid', token: 'held', previous: null, wasOff: false, switch: 'written' };

/** A claim that has this hold, and whose provider is deleted. Reaching the cluster fails with `reason`. */
function holding(hold: Hold, reason = 'Unreachable') {
  const key = 'shop/FluxClaim/claim';
  const stored: { lock: ApplierLock } = { lock: { claimants: [key], hold } };
  const context = {
    now: () => 0,
    state: {
      get: async () => stored.lock,
      update: async (_slot: unknown, change: (lock: ApplierLock) => ApplierLock) =>
        Object.assign(stored, { lock: change(stored.lock) }),
    },
    reader: { load: async () => undefined },
    remotes: { cluster: () => Promise.reject(new Problem(reason, 'no connection')) },
    telemetry: { warn() {} },
  };
  const run = {
    claim: { key, namespace: 'shop', spec: { kubeProviderRef: { name: 'prod' } } },
    driver: fluxDriver,
    applierName: { namespace: 'shop', name: 'app' },
    saved: { provider: { uid: 'provider', connection: { secretRef: { name: 'prod' } } } },
    context,
  } as unknown as ClaimRun;
  return { run, stored };
}

describe('a hold whose provider is deleted', () => {
  it('is kept through an outage, so that the hand-back is tried again', async () => {
    const { run, stored } = holding(HOLD);
    await expect(endHold(run, false)).rejects.toMatchObject({ reason: 'Unreachable' });
    expect(stored.lock.hold).toEqual(HOLD);
  });

  it('is given up once the credential has gone too', async () => {
    const { run, stored } = holding(HOLD, 'SecretNotFound');
    await endHold(run, false);
    expect(stored.lock.hold).toBeUndefined();
  });
});

describe('a resumed Kustomization whose token was replaced', () => {
  it('is suspended before the operation starts over', async () => {
    const step = { phase: 'Applying' as const, request: { token: 'ours', commit: 'c1' }, causes: {}, listedAt: 0 };
    const hold = { ...HOLD, operation: { id: 'id', reasons: [], startedAt: 0, message: '', restarts: 0, step } };
    const written: JsonObject[] = [];
    const apply = async (_type: unknown, _namespace: string, _name: string, body: JsonObject) => {
      written.push(body);
      return body;
    };
    const metadata = { annotations: { 'reconcile.fluxcd.io/requestedAt': 'theirs' } };
    const applier = {
      ...kustomization({ spec: { suspend: false }, metadata }),
      cluster: { apply } as unknown as Cluster,
    };
    const { operation } = await followOperation(holding(hold).run, applier, hold);
    expect(operation?.step.phase).toBe('Publishing');
    expect(written).toMatchObject([{ spec: { suspend: true } }]);
  });
});
