import pLimit from 'p-limit';
import { attempt, timestamp } from '#core/data';
import type { Condition, RecordItem, RecordRef } from '#core/records';
import { lastDeliverySlot } from '#core/state';
import type { RecordAccess } from '../record-access.ts';
import { warningsOf } from '../run-record.ts';
import { type StatusFields, statusFields } from '../status-fields.ts';
import { currentStatus, readyCondition } from '../wait.ts';
import { type Backlog, backlogOf } from './backlog.ts';

export const PARALLEL_RECORDS = 8;

/** One record at a glance. */
export interface Overview extends RecordRef, StatusFields {
  readonly ready?: Condition;
  readonly conditions: readonly Condition[];
  readonly backlog?: Backlog;
  readonly problems: readonly string[];
}

export function whyNotReady(item: RecordItem): string | undefined {
  const ready = readyCondition(currentStatus(item));
  if (!ready) return 'Pending: its spec has not been reconciled yet';
  return ready.status === 'True' ? undefined : `${ready.reason}: ${ready.message}`;
}

/** Fields from the state table, whose copies in a record's status can be minutes old. */
async function currentFields(access: RecordAccess, { kind, ...name }: RecordRef): Promise<Partial<Overview>> {
  if (kind === 'KubeProvider') {
    const at = await access.state(lastDeliverySlot((await access.load({ kind, ...name })).uid));
    return at ? { lastAuditTime: timestamp(at) } : {};
  }
  if (kind !== 'GitTarget') return {};
  const target = await access.load({ kind, ...name });
  const last = (await access.progressOf(target))?.lastCommit;
  return {
    backlog: await backlogOf(access, target),
    ...(last && { lastCommit: last.commit, lastCommitTime: timestamp(last.at) }),
  };
}

async function overviewOf(access: RecordAccess, item: RecordItem): Promise<Overview> {
  const { ref } = item;
  const status = currentStatus(item);
  const conditions = status?.conditions ?? [];
  const unreachable = conditions.filter(({ type, status }) => type === 'Reachable' && status === 'False');
  const { value: current } = await attempt(() => currentFields(access, ref));
  const problems = [
    whyNotReady(item) ?? [],
    unreachable.map(({ reason, message }) => `${reason}: ${message}`),
    warningsOf(status),
  ].flat();
  return {
    ...ref,
    ...statusFields(item.status),
    ...current,
    ready: readyCondition(status),
    conditions,
    problems: [...new Set(problems)],
  };
}

export function overviewsOf(access: RecordAccess, items: readonly RecordItem[]): Promise<Overview[]> {
  return pLimit(PARALLEL_RECORDS).map(items, (item) => overviewOf(access, item));
}
