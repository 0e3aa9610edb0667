import { failed, progressing, type Readiness, type Reconciler, ready } from '#core/reconcile';
import { describeRef, follow } from '#core/records';
import { commitResultSlot, journalKey, journalSlot } from '#core/state';

const UNCOMMITTED =
  "changes wait for a missing event or a read of the cluster, or were set aside; see the target's status";

function answerOf(commit: string | undefined, waiting: boolean | undefined): Readiness {
  if (commit) return ready(`Committed as ${commit}${waiting ? `. Other ${UNCOMMITTED}` : ''}`);
  return waiting
    ? { ...ready(`Nothing was committed: ${UNCOMMITTED}`), reason: 'ChangesWaiting' }
    : { ...ready('Nothing was pending'), reason: 'NothingPending' };
}

/** A request is journaled behind the changes that it is about, and is answered once. */
export const commitRequestReconciler: Reconciler<'CommitRequest'> = {
  async reconcile(request, { reader, state, bells, now }) {
    const result = await state.get(commitResultSlot(request.uid));
    if (result) {
      const { commit, waiting } = result;
      return {
        readiness: answerOf(commit, waiting),
        facts: request.facts ?? {},
        status: { commit, committed: commit !== undefined },
      };
    }
    const target = await follow(reader, request, 'GitTarget', request.spec.targetRef);
    const { routed, waiting } = target.facts ?? {};
    if (routed && request.facts?.submittedTo !== target.uid) {
      const { key, uid, spec } = request;
      const entry = { target: target.key, cluster: routed.cluster, record: key, uid, message: spec.message };
      await state.put(journalSlot(routed.branch, journalKey(target.uid, now())), { type: 'request', ...entry });
      await bells.ring({ to: 'commit', key: routed.branch });
    }
    const stalled = waiting?.stalled ? waiting : undefined;
    const blocked = target.spec.suspend ? { reason: 'Suspended', message: 'it is suspended' } : stalled;
    return {
      facts: { submittedTo: routed && target.uid },
      readiness: blocked
        ? failed({ reason: blocked.reason, message: `Waiting for ${describeRef(target)}: ${blocked.message}` })
        : progressing('Waiting for the push'),
    };
  },

  async finalize({ uid }, { state }) {
    await state.delete(commitResultSlot(uid));
    return true;
  },
};
