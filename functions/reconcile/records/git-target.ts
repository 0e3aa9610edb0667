import { attempt, digest } from '#core/data';
import {
  failed,
  type Outcome,
  progressing,
  type ReconcileContext,
  type Reconciler,
  ready,
  type Verdict,
} from '#core/reconcile';
import {
  asSeenBy,
  type ConditionState,
  checkValidated,
  condition,
  type FactsOf,
  type Loaded,
  type RecordRef,
  resolveRef,
  seeRequest,
  useKubeProvider,
} from '#core/records';
import {
  branchProgressSlot,
  type ClusterProgress,
  clusterProgressSlot,
  type Failure,
  partitions,
  prefixes,
  type TargetProgress,
  targetProgressSlot,
} from '#core/state';
import { reachability } from './kube-provider.ts';
import { claimConditions } from './target-claim.ts';
import { type Binding, bindOrRefuse, forgetLedger } from './target-routing.ts';
import { incompleteInventory, mirrorConditions, mirrorStatus, mirrorWarnings } from './target-status.ts';

type Target = Loaded<'GitTarget'>;
type Facts = FactsOf<'GitTarget'>;

/** What the other functions last reported. */
interface Reports {
  readonly mirror?: TargetProgress;
  readonly cluster?: ClusterProgress;
  readonly pushFailure?: Failure;
}

async function readReports(target: Target, routed: Facts['routed'], { state }: ReconcileContext): Promise<Reports> {
  if (!routed) return {};
  const [mirror, cluster, branch] = await Promise.all([
    state.get(targetProgressSlot(partitions.ledger(target.uid, routed.cluster))),
    state.get(clusterProgressSlot(routed.cluster)),
    state.get(branchProgressSlot(routed.branch)),
  ]);
  const provider = resolveRef(target, 'KubeProvider', target.spec.kubeProviderRef);
  const told = (owner: RecordRef, failure: Failure | undefined): Failure | undefined =>
    failure && { ...failure, ...asSeenBy(target.namespace, owner, failure) };
  return {
    mirror: mirror && { ...mirror, readFailure: told(provider, mirror.readFailure) },
    cluster: cluster && { ...cluster, failure: told(provider, cluster.failure) },
    pushFailure:
      told(resolveRef(target, 'GitBranch', target.spec.gitBranchRef), branch?.failure) ??
      branch?.laneFailures?.[target.uid],
  };
}

async function providerConditions(
  target: Target,
  reports: Reports,
  { reader }: ReconcileContext,
): Promise<ConditionState[]> {
  const { value: provider, issue } = await attempt(() => useKubeProvider(reader, target, target.spec.kubeProviderRef));
  const unready = provider ? (await attempt(async () => checkValidated(provider, target))).issue : issue;
  const refused = provider?.facts?.refused && asSeenBy(target.namespace, provider, provider.facts.refused);
  const type = 'SourceClusterReachable';
  return [
    condition('KubeProviderReady', unready, { reason: 'Succeeded', message: 'The provider admits this target' }),
    unready && !refused ? { type, status: 'Unknown', ...unready } : reachability(type, reports.cluster, refused),
  ];
}

function judge(target: Target, { routed, blocked, narrowed }: Binding, reports: Reports): Verdict {
  const { mirror, cluster, pushFailure } = reports;
  if (blocked?.reason === 'Progressing') return progressing(blocked.message);
  const issue = blocked ?? narrowed ?? pushFailure ?? cluster?.failure;
  if (issue) return failed(issue);
  const suspended = {
    reason: 'Suspended',
    message: 'Changes are journaled and not published; unset spec.suspend to publish them',
  };
  const nothingListed = mirror?.cycle?.complete.length === 0 ? incompleteInventory(mirror) : undefined;
  if (nothingListed) return failed(nothingListed);
  if (mirror?.snapshot !== routed?.revision) {
    const obstacle = target.spec.suspend ? suspended : mirror?.readFailure;
    return obstacle ? failed(obstacle) : progressing('Waiting for the first snapshot');
  }
  return target.spec.suspend ? { state: 'ready', ...suspended } : ready(`Mirroring into "${target.spec.path || '.'}"`);
}

/** A request is answered by its cycle being published, or by a failure that came after it. */
function isAnswered(
  target: Target,
  request: Facts['request'],
  binding: Binding,
  reports: Reports,
  verdict: Verdict,
): boolean {
  if (!request || reports.mirror?.cycle?.request === request.value) return true;
  if (
    target.spec.suspend ||
    target.problem?.reason === 'InvalidSpec' ||
    (binding.blocked && verdict.state !== 'progressing')
  )
    return true;
  return [reports.pushFailure, reports.cluster?.failure].some((failure) => failure && failure.at >= request.at);
}

export const gitTargetReconciler: Reconciler<'GitTarget'> = {
  async reconcile(target, context): Promise<Outcome<'GitTarget'>> {
    const { bells, now } = context;
    const request = seeRequest(target, now());
    // Not `createdAt`: an invalid record would keep an early place in the queue for a path that it names later.
    const validSince = target.facts?.validSince ?? now();
    const binding = await bindOrRefuse(target, validSince, context);
    const reports = await readReports(target, binding.where, context);
    const verdict = judge(target, binding, reports);

    const attemptHash = digest([target.spec, target.problem, target.requests, binding.blocked?.reason]);
    if (binding.routed && attemptHash !== target.facts?.attempt)
      await bells.ring({ to: 'commit', key: binding.routed.branch, since: now() });
    const inGit = binding.routed !== undefined && reports.mirror?.snapshot === binding.routed.revision;
    const { state, reason, message } = verdict;
    return {
      verdict,
      facts: {
        routed: binding.where,
        rules: Object.fromEntries(Object.entries(binding.rules).map(([key, rule]) => [key, { ...rule, inGit }])),
        waiting: state === 'ready' ? undefined : { reason, message, stalled: state === 'stalled' },
        request,
        validSince,
        attempt: attemptHash,
        demand: binding.routed?.demand,
      },
      requestPending: !isAnswered(target, request, binding, reports, verdict),
      conditions: [
        ...(await providerConditions(target, reports, context)),
        ...(await claimConditions(target, context)),
        ...mirrorConditions(reports.mirror),
      ],
      status: mirrorStatus(target, reports.mirror),
      warnings: [target.spec.prune.mode.diagnostic, ...mirrorWarnings(reports.mirror)],
    };
  },

  /** Its files stay in Git. What it had journaled goes, so a deleted target removes nothing. */
  async finalize(target, context) {
    const { state, now, deadline } = context;
    const branch = target.facts?.routed?.branch;
    const done =
      (await forgetLedger(target, context)) &&
      (!branch ||
        (await state.clear(
          { pk: partitions.journal(branch), prefix: prefixes.lane(target.uid) },
          () => now() < deadline,
        )));
    return done || now();
  },
};
