import { Problem } from '#core/data';
import { describeRef, type RecordRef, type Status } from '#core/records';
import type { Session } from './session.ts';
import { readyCondition, reconcileNow } from './wait.ts';

/** Conditions that can be false on a record that is `Ready`, and mean that Git lacks something. */
const SHORTFALLS = ['InventoryComplete', 'AllWritten'];

/** What is worth knowing about a record beside its `Ready` condition. */
export function concernsOf(status: Status | undefined): string[] {
  const ready = readyCondition(status);
  const shortfalls = (status?.conditions ?? []).filter(
    ({ type, status, message }) => SHORTFALLS.includes(type) && status === 'False' && message !== ready?.message,
  );
  const suspended = ready?.status === 'True' && ready.reason === 'Suspended' ? [ready] : [];
  return [
    ...[...suspended, ...shortfalls].map(({ reason, message }) => `${reason}: ${message}`),
    ...(status?.warnings ?? []),
  ];
}

export function printConcerns({ terminal }: Session, ref: RecordRef, status: Status): void {
  for (const concern of concernsOf(status)) terminal.warn(`${describeRef(ref)}: ${concern}`);
}

/** Runs a record now. Throws a `Problem` unless it ran, and is ready afterwards. */
export async function runRecord(session: Session, ref: RecordRef, timeout: number): Promise<Status> {
  const installation = await session.installation();
  const name = describeRef(ref);
  const status = await session.terminal.during(`Reconciling ${name}`, () => reconcileNow(installation, ref, timeout));
  const ready = readyCondition(status);
  if (ready?.reason === 'Suspended') {
    throw new Problem('Suspended', `${name} is suspended, so nothing was published; unset spec.suspend first`);
  }
  if (ready?.status === 'True') return status;
  printConcerns(session, ref, status);
  throw new Problem('NotReady', `${name} is not ready: ${ready?.reason}: ${ready?.message}`);
}

/** Goes on after a record's own failure, and fails the command for it. */
export async function forEachRecord<Ref extends RecordRef>(
  session: Session,
  refs: readonly Ref[],
  act: (ref: Ref) => Promise<void>,
): Promise<void> {
  for (const ref of refs) {
    try {
      await act(ref);
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      session.terminal.error(error.message);
      session.exitCode = session.failureCode;
    }
  }
}
