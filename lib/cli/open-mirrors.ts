import { attempt, type ObjectRef, Problem } from '#core/data';
import type { ApiType } from '#core/kube';
import type { MirrorReader, ReleaseAccess } from '#core/mirror';
import { describeRef, mayCrossNamespaces, pathGrant, type RecordRef, shortName } from '#core/records';
import { coversNamespace } from '#core/rules';
import { type LedgerEntry, ledgerSlot, partitions } from '#core/state';
import { parseTarget } from './arguments.ts';
import { isDenied } from './aws-errors.ts';
import { RecordAccess, type Target } from './record-access.ts';
import { forEachRecord } from './run-record.ts';
import type { Session } from './session.ts';

/** Fetches the target's branch, which may have no commit yet. */
export async function fetchMirror(
  access: RecordAccess,
  target: Target,
): Promise<Omit<MirrorReader, 'tip'> & { tip: string | undefined }> {
  const branch = await access.branchOf(target);
  const provider = await access.providerOf(branch);
  const [view, repository] = await Promise.all([access.viewOf(target, provider), access.repository(provider)]);
  const types = async (): Promise<ApiType[]> => (await attempt(() => access.servedTypes(target))).value ?? [];
  let cluster: Promise<{ uid: string }> | undefined;
  async function ledgerEntry(object: ObjectRef): Promise<LedgerEntry | undefined> {
    cluster ??= access.clusterOf(target);
    return access.state(ledgerSlot(partitions.ledger(target.uid, (await cluster).uid), object));
  }
  async function releaseAccess(): Promise<ReleaseAccess> {
    const { value: kube } = await attempt(() => access.clusterOf(target));
    return {
      destination: { provider, branch },
      network: access.network,
      connect: async () => access.cluster(kube ?? (await access.clusterOf(target))),
      mayReadNamespace: (namespace) =>
        namespace === target.namespace || (kube !== undefined && mayCrossNamespaces(kube, target, 'sources')),
      mayReadPath: pathGrant(provider, target.namespace),
    };
  }
  return {
    name: shortName(target),
    releaseAccess,
    view,
    repository,
    tip: await repository.fetch(branch.spec.branch),
    types,
    ledgerEntry,
  };
}

export async function openMirror(access: RecordAccess, target: Target): Promise<MirrorReader> {
  const { tip, ...mirror } = await fetchMirror(access, target);
  if (tip) return { ...mirror, tip };
  const { spec } = await access.branchOf(target);
  throw new Problem('NotFound', `The branch ${spec.branch} of ${describeRef(target)} has no commit yet`);
}

async function hasRuleFor(access: RecordAccess, ref: RecordRef<'GitTarget'>, namespace: string): Promise<boolean> {
  const { value: rules = [] } = await attempt(async () => access.rulesOf(await access.load(ref)));
  return rules.some((rule) => coversNamespace(rule, namespace));
}

/** The targets whose records are in the session's namespace, and those elsewhere whose rules cover it. */
async function targetsFor(session: Session, access: RecordAccess): Promise<RecordRef<'GitTarget'>[]> {
  const { allNamespaces, namespace } = session;
  const items = await session.list(undefined, 'GitTarget').catch((error: unknown) => {
    // A tenant may not scan the table, and still gets the targets of its own namespace.
    if (allNamespaces || !isDenied(error)) throw error;
    return session.list(namespace, 'GitTarget');
  });
  const refs: RecordRef<'GitTarget'>[] = [];
  for (const item of items) {
    const ref = { ...item.ref, kind: 'GitTarget' as const };
    if (allNamespaces || ref.namespace === namespace || (await hasRuleFor(access, ref, namespace))) refs.push(ref);
  }
  if (refs.length > 0) return refs;
  const where = allNamespaces ? '' : ` for the namespace ${namespace}; pass -n, -A or --target`;
  throw new Problem('NotFound', `There is no GitTarget${where}`);
}

/** Reads the named target, or all that concern the namespace. After one that cannot be read it goes on, and exits 1. */
export async function forEachMirror(
  session: Session,
  target: string | undefined,
  read: (mirror: MirrorReader) => Promise<void>,
): Promise<void> {
  const access = await RecordAccess.of(session);
  const refs = target ? [parseTarget([target], session.namespace)] : await targetsFor(session, access);
  const outcomes = { read: 0, unknownType: '' };
  await forEachRecord(session, refs, async (ref) => {
    const name = describeRef(ref);
    const { issue } = await attempt(() =>
      session.terminal.during(`Reading ${name}`, async () => read(await openMirror(access, await access.load(ref)))),
    );
    if (!issue) outcomes.read++;
    // Another target's cluster may serve the type, so this is an error only if no target could be read.
    else if (issue.reason === 'UnknownType') outcomes.unknownType = issue.message;
    else throw new Problem(issue.reason, issue.message.includes(name) ? issue.message : `${name}: ${issue.message}`);
  });
  if (outcomes.read === 0 && outcomes.unknownType) throw new Problem('UnknownType', outcomes.unknownType);
}
