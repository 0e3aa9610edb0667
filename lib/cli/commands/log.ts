import type { Command } from 'commander';
import { listSome } from '#core/data';
import { releaseName } from '#core/manifest/helm';
import {
  type Credit,
  creditsUser,
  folderHistory,
  type HistoryOptions,
  type MirrorReader,
  objectHistory,
  objectLabel,
  type ParsedCommit,
  RenderedObjectHistory,
  resolveObject,
} from '#core/mirror';
import type { DocumentId } from '#core/paths';
import { parseObjectName, parseTime, usageError } from '../arguments.ts';
import { forEachMirror } from '../open-mirrors.ts';
import { CREDIT_COLUMNS, creditCells, creditData } from '../output/cells.ts';
import { type Format, formatted } from '../output/formats.ts';
import type { Session } from '../session.ts';
import { allNamespacesOption, outputOption, remoteCommand } from './define-command.ts';

interface Options {
  readonly target?: string;
  readonly user?: string;
  readonly since?: string;
  readonly limit: string;
  readonly output?: Format;
}

interface Entry {
  readonly commit: ParsedCommit;
  readonly credit: Credit;
  readonly target: string;
  /** Set in the history of one object. */
  readonly change?: {
    readonly object: string;
    readonly action: string;
    readonly fields: readonly string[];
    /** For a rendered object, its release and the fields that changed there. */
    readonly release?: string;
    readonly releaseFields?: readonly string[];
  };
}

interface Query extends HistoryOptions {
  readonly limit: number;
  isWanted(commit: ParsedCommit, credit: Credit): boolean;
}

const MOST_FIELDS = 6;

/** Takes one more than the limit, so that the caller can tell whether any were left out. */
async function take(entries: AsyncIterable<Entry>, limit: number): Promise<Entry[]> {
  const taken: Entry[] = [];
  for await (const entry of entries) {
    taken.push(entry);
    if (taken.length > limit) break;
  }
  return taken;
}

async function* commitsIn(mirror: MirrorReader, query: Query): AsyncGenerator<Entry> {
  for await (const commit of folderHistory(mirror, query, (one) => query.isWanted(one, one.credit))) {
    yield { commit, credit: commit.credit, target: mirror.name };
  }
}

async function* changesTo(mirror: MirrorReader, id: DocumentId, query: Query): AsyncGenerator<Entry> {
  for await (const { commit, credit, action, fields } of objectHistory(mirror, id, query)) {
    const change = { object: objectLabel(id), action, fields };
    if (query.isWanted(commit, credit)) yield { commit, credit, target: mirror.name, change };
  }
}

async function* changesOfRelease(mirror: MirrorReader, id: DocumentId, query: Query): AsyncGenerator<Entry> {
  const history = await RenderedObjectHistory.of(mirror, id, query);
  if (!history) return;
  const named = { object: objectLabel(id), release: releaseName(history.release) };
  for await (const { commit, credit, action, fields, objectFields } of history.changes(query)) {
    const change = { ...named, action, fields: objectFields, releaseFields: fields };
    if (query.isWanted(commit, credit)) yield { commit, credit, target: mirror.name, change };
  }
}

function print({ terminal }: Session, entries: readonly Entry[]): void {
  const several = (part: (entry: Entry) => unknown): boolean => new Set(entries.map(part)).size > 1;
  const showTarget = several(({ target }) => target);
  const showObject = several(({ change }) => change?.object);
  const textOf = ({ commit, change }: Entry): string => {
    if (!change) return commit.subject;
    const fields = listSome(change.fields, MOST_FIELDS);
    const inRelease = [change.release, listSome(change.releaseFields ?? [], MOST_FIELDS)].filter(Boolean).join(': ');
    return [change.action, showObject && change.object, fields, inRelease && `(${inRelease})`]
      .filter(Boolean)
      .join(' ');
  };
  terminal.table(
    [...CREDIT_COLUMNS, ...(showTarget ? ['TARGET'] : []), 'CHANGE'],
    entries.map((one) => [...creditCells(one.commit, one.credit), ...(showTarget ? [one.target] : []), textOf(one)]),
  );
}

async function log(session: Session, words: readonly string[], options: Options): Promise<void> {
  const { terminal } = session;
  const { user, output } = options;
  if (!/^\d+$/.test(options.limit)) throw usageError('--limit: must be a whole number; 0 shows everything');
  const name = words.length > 0 ? parseObjectName(words) : undefined;
  const since = options.since === undefined ? 0 : parseTime(options.since, '--since', Date.now());
  const query: Query = {
    since,
    limit: Number(options.limit) || Number.POSITIVE_INFINITY,
    progress: terminal.progress,
    isWanted: ({ time }, credit) => time >= since && (user === undefined || creditsUser(credit, user)),
  };
  const found: Entry[][] = [];
  await forEachMirror(session, options.target, async (mirror) => {
    if (!name) found.push(await take(commitsIn(mirror, query), query.limit));
    else {
      const ids = await resolveObject(mirror, name, session.allNamespaces ? undefined : session.namespace);
      for (const id of ids) {
        for (const changes of [changesTo, changesOfRelease])
          found.push(await take(changes(mirror, id, query), query.limit));
      }
    }
  });
  const all = found.flat();
  // One history stays in commit order, since authors' clocks can be wrong. Several are merged by time.
  if (new Set(all.map(({ target, change }) => `${target} ${change?.object} ${change?.release}`)).size > 1) {
    all.sort((a, b) => b.commit.time - a.commit.time);
  }
  const entries = all.slice(0, query.limit);
  if (output) {
    const items = entries.map(({ commit, credit, target, change }) => {
      const { subject, details } = commit;
      return { ...creditData(commit, credit), target, subject, ...(change ?? { details }) };
    });
    terminal.data(formatted(items, output));
  } else if (entries.length > 0) print(session, entries);
  else if (session.exitCode === 0) terminal.note('No changes found; check the name, -n and the filters');
  if (all.length > entries.length) terminal.note(`These are the newest ${entries.length}; --limit 0 shows all`);
}

export function addLog(program: Command, session: Session): void {
  remoteCommand(program, {
    usage: 'log [object...]',
    summary: "Show who changed what: one object's history, or every commit",
    examples: ['log deployment/web -n shop', 'log -A --user bo --since 7d', 'log --target platform/live -o json'],
  })
    .usage('[options] [TYPE/NAME]')
    .addOption(allNamespacesOption())
    .option('--target <name>', 'read only this target, as NAME or NAMESPACE/NAME')
    .option('--user <name>', 'only changes that credit this user')
    .option('--since <time>', 'only changes since 2h, 7d, 2026-03-01 or an RFC 3339 time')
    .option('--limit <count>', 'the most to show, or 0 for all', '100')
    .addOption(outputOption())
    .action((words: string[], options: Options) => log(session, words, options));
}
