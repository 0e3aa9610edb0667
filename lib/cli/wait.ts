import { setTimeout as sleep } from 'node:timers/promises';
import { Problem, SECOND } from '#core/data';
import {
  type Condition,
  describeRef,
  type RecordItem,
  type RecordRef,
  type Status,
  specHash,
  statusSchema,
} from '#core/records';
import type { Installation } from './installation.ts';

export function notFound(ref: RecordRef): Problem {
  return new Problem('NotFound', `${describeRef(ref)} does not exist; check the name and -n`);
}

/** Throws a `Problem` if the record does not exist. */
export async function getRecord({ records }: Installation, ref: RecordRef): Promise<RecordItem> {
  const item = await records.get(ref);
  if (!item) throw notFound(ref);
  return item;
}

/** The status, if it is about the spec that is stored now. */
export function currentStatus(item: RecordItem): Status | undefined {
  const status = statusSchema.safeParse(item.status).data;
  return status?.observedSpecHash === specHash(item.spec) ? status : undefined;
}

export function readyCondition(status: Status | undefined): Condition | undefined {
  return status?.conditions.find(({ type }) => type === 'Ready');
}

function whyStillWaiting(ready: Condition | undefined): string {
  if (!ready) return 'it has not been reconciled yet';
  return ready.status === 'True' ? 'its run has not ended' : `${ready.reason}: ${ready.message}`;
}

function hasHandledRequest(status: Status, { requests }: RecordItem): boolean {
  return requests.reconcileRequestedAt === undefined || status.lastHandledReconcileAt === requests.reconcileRequestedAt;
}

/** Waits until the status is about the stored spec, any requested run has happened, and `isDone` holds. */
async function poll(
  installation: Installation,
  ref: RecordRef,
  timeout: number,
  isDone: (ready: Condition | undefined) => boolean,
): Promise<Status> {
  const start = Date.now();
  for (;;) {
    const item = await getRecord(installation, ref);
    const status = currentStatus(item);
    if (status && hasHandledRequest(status, item) && isDone(readyCondition(status))) return status;
    const waited = Date.now() - start;
    if (waited >= timeout) {
      const state = whyStillWaiting(readyCondition(status));
      throw new Problem('Timeout', `Timed out after ${timeout / SECOND}s waiting for ${describeRef(ref)}: ${state}`);
    }
    await sleep(Math.min(Math.max(waited / 10, 50), SECOND));
  }
}

export function waitUntilReady(installation: Installation, ref: RecordRef, timeout: number): Promise<Status> {
  return poll(installation, ref, timeout, (ready) => ready?.status === 'True');
}

let lastRequest = 0;

/** `false` if the record does not exist. */
export function requestReconcile({ records }: Installation, ref: RecordRef): Promise<boolean> {
  // Only a new value starts a run, so two requests in one millisecond must differ.
  lastRequest = Math.max(Date.now(), lastRequest + 1);
  return records.request(ref, { reconcileRequestedAt: new Date(lastRequest).toISOString() });
}

/** Runs a record now, and gives its status once that run, or a later one, has a result. */
export async function reconcileNow(installation: Installation, ref: RecordRef, timeout: number): Promise<Status> {
  if (!(await requestReconcile(installation, ref))) throw notFound(ref);
  return poll(installation, ref, timeout, (ready) => ready?.reason !== 'Progressing');
}
