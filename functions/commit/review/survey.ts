import { attempt, objectKey, typeName } from '#core/data';
import type { Folder, FolderDocument } from '#core/manifest/folder';
import { reviseDocument } from '#core/manifest/object';
import type { DocumentId } from '#core/paths';
import { isSensitive, needNamespaceLabels, rulesCovering } from '#core/rules';
import { type CycleReport, emptyLedgerEntry, type LedgerEntry } from '#core/state';
import { isRemovable } from '../lane/edit-document.ts';
import type { LaneRound } from '../lane/lane-round.ts';
import { prefetchDocuments, readDocument } from './read-document.ts';

// This many documents are fetched from the remote in one round trip.
const BATCH = 500;

interface Subject {
  readonly id: DocumentId;
  readonly entry: LedgerEntry;
}

/** A document that the rules cover, and whose object is not known to exist. */
export interface Orphan extends Subject {
  readonly path: string;
}

/** How a target's folder stands against its ledger. */
export interface Survey {
  documents: number;
  orphans: Orphan[];
  /** Orphans of a type that the cluster no longer serves. No list can prove them absent, so they are only kept. */
  readonly unserved: Orphan[];
  /** Live objects whose documents someone changed or removed. */
  readonly drifted: LedgerEntry[];
  /** The same, where an applier may be about to apply that. */
  ahead: number;
  /** In a claimed folder, missing objects whose delete was not seen. An apply would bring them back. */
  unexplained: string[];
  /** Some documents could not be judged, since their namespaces could not be read. */
  unsure: boolean;
}

/** A document to read, and the question that it answers. */
interface Check extends Subject {
  readonly question: 'drift' | 'orphans' | 'unserved';
}

function identityKey({ group, kind, namespace, name }: Omit<DocumentId, 'resource' | 'version'>): string {
  return `${group}/${kind}/${namespace}/${name}`;
}

async function driftOf(folder: Folder, { id, entry }: Subject): Promise<'none' | 'ahead' | 'drifted'> {
  const { live, document, automated } = entry;
  const present = await readDocument(folder, id);
  // Nothing is repaired on top of the folder's own problems.
  if (present === 'refused' || (present && present.fingerprint === document?.fingerprint)) return 'none';
  if (!live?.tracked && !automated) return 'drifted';
  if (!present || !live?.base) return 'ahead';
  const { document: wanted, keep } = live.base;
  const revised = reviseDocument({ existing: present.document, wanted, keep, tracked: true });
  return revised.document === present.document ? 'none' : 'ahead';
}

async function answer(round: LaneRound, folder: Folder, check: Check, result: Survey): Promise<void> {
  const { id, entry, question } = check;
  if (question === 'drift') {
    const drift = await driftOf(folder, check);
    if (drift === 'drifted') result.drifted.push(entry);
    if (drift === 'ahead') result.ahead++;
    return;
  }
  if (needNamespaceLabels(rulesCovering(round.policy.rules, id))) {
    const { issue } = await attempt(() => round.cluster.loadNamespaceLabels(id.namespace));
    result.unsure ||= issue !== undefined;
    if (issue) return;
  }
  const present = await readDocument(folder, id);
  if (present && present !== 'refused' && isRemovable(round, id, present.document, entry.document !== undefined))
    result[question].push({ id, entry, path: present.path });
}

/** Takes each ledger entry's document out of `unmatched`. Objects that were missed and have none are forgotten. */
async function* checksOfLedger(
  { ledger, context, cluster }: LaneRound,
  report: CycleReport,
  unmatched: Map<string, FolderDocument>,
): AsyncGenerator<Check> {
  for await (const entry of ledger.scan()) {
    const id = context.identify(entry);
    if (!id) continue;
    const inGit = unmatched.delete(identityKey(id));
    const { live, missedSince, document, waiting, knownAt } = entry;
    // A type whose first object came after the cycle began may be newer than its discovery.
    if (!cluster.knownType(id) && knownAt < report.startedAt) {
      if (inGit) yield { id, entry, question: 'unserved' };
    } else if (live && missedSince === undefined) {
      if (document && !live.outOfScope && !waiting && !ledger.isFresh(entry)) yield { id, entry, question: 'drift' };
    } else if (inGit) yield { id, entry, question: 'orphans' };
    else if (missedSince !== undefined && !live?.tracked)
      ledger.set({ ...entry, missedSince: undefined, live: undefined, document: undefined });
  }
}

async function* checksOf(
  round: LaneRound,
  report: CycleReport,
  documents: readonly FolderDocument[],
): AsyncGenerator<Check> {
  const types = new Map(round.cluster.types.map((type) => [`${type.group}/${type.kind}`, type]));
  // Kustomize gives its namespace to every kind that it does not know to be cluster-scoped.
  const scoped = documents.map((document) =>
    types.get(`${document.group}/${document.kind}`)?.namespaced === false ? { ...document, namespace: '' } : document,
  );
  const unmatched = new Map(scoped.map((document) => [identityKey(document), document]));
  yield* checksOfLedger(round, report, unmatched);

  const complete = new Set(report.complete.map(typeName));
  for (const { group, kind, version, namespace, name } of unmatched.values()) {
    const type = types.get(`${group}/${kind}`);
    // Nothing says where a namespaced document without a namespace belongs.
    if (!type || !complete.has(typeName(type)) || (type.namespaced && namespace === '')) continue;
    const object = { group, resource: type.resource, namespace, name };
    const entry = { ...emptyLedgerEntry(object), type: { kind, version } };
    yield { id: { ...object, kind, version }, entry, question: 'orphans' };
  }
}

/** A target without encryption mirrors no sensitive object, so it has no say about their documents either. */
function isCovered({ policy, services }: LaneRound, id: DocumentId): boolean {
  const readable = policy.routed.encrypted || !isSensitive(id, services.settings.sensitiveTypes);
  return readable && rulesCovering(policy.rules, id).length > 0;
}

/** In a claimed folder, a document that the cluster never gave us is an addition that waits to be applied. */
function underClaim({ context, policy }: LaneRound, result: Survey): Survey {
  const published = result.orphans.filter(({ entry }) => entry.document);
  const unexplained = published.filter(
    ({ entry: { live, history, missedSince = 0 } }) =>
      live && (history.length > 0 || context.now < missedSince + policy.grace),
  );
  return {
    ...result,
    orphans: published,
    ahead: result.ahead + result.orphans.length - published.length,
    unexplained: unexplained.map(({ id }) => objectKey(id)),
  };
}

/** Compares every document with every ledger entry. Throws a `GitError` if the remote fails. */
export async function survey(round: LaneRound, folder: Folder, report: CycleReport): Promise<Survey> {
  const documents = await folder.documents();
  const lists = { orphans: [], unserved: [], drifted: [], unexplained: [] };
  const result: Survey = { ...lists, documents: documents.length, ahead: 0, unsure: false };
  const batch: Check[] = [];
  async function flush(): Promise<void> {
    await prefetchDocuments(
      folder,
      batch.map(({ id }) => id),
    );
    for (const check of batch.splice(0)) await answer(round, folder, check, result);
  }
  for await (const check of checksOf(round, report, documents)) {
    if (isCovered(round, check.id) && batch.push(check) === BATCH) await flush();
  }
  await flush();
  return round.context.claimed ? underClaim(round, result) : result;
}
