import type { Command } from 'commander';
import { describeRef, type Kind, shortName } from '#core/records';
import { NO_STATE } from '../health/backlog.ts';
import { type Overview, overviewsOf } from '../health/overview.ts';
import { readyCell, shortCommit } from '../output/cells.ts';
import { type Format, formatted } from '../output/formats.ts';
import { age, ago, type Cell, styled, type Terminal } from '../output/terminal.ts';
import { RecordAccess } from '../record-access.ts';
import type { Session } from '../session.ts';
import { allNamespacesOption, defineCommand, outputOption } from './define-command.ts';

interface Section {
  readonly title: string;
  readonly kinds: readonly Kind[];
  readonly columns: Readonly<Record<string, (record: Overview) => Cell>>;
}

function backlogCell({ backlog }: Overview): Cell {
  if (!backlog) return '?';
  return backlog.truncated ? `${backlog.changes}+` : String(backlog.changes);
}

function conditionOf(type: string): (record: Overview) => Cell {
  return ({ conditions }) => conditions.find((condition) => condition.type === type)?.status ?? 'Unknown';
}

const SECTIONS: readonly Section[] = [
  {
    title: 'CLUSTER',
    kinds: ['KubeProvider'],
    columns: {
      REACHABLE: conditionOf('Reachable'),
      'LAST AUDIT': ({ lastAuditTime }) => ago(lastAuditTime),
      'LAST INVENTORY': ({ lastInventoryTime }) => ago(lastInventoryTime),
    },
  },
  {
    title: 'TARGET',
    kinds: ['GitTarget'],
    columns: {
      LISTED: ({ lastCompleteCycle }) => String(lastCompleteCycle?.objects ?? '-'),
      BACKLOG: backlogCell,
      LAG: ({ backlog }) => (backlog ? age(backlog.lagMs) : '?'),
      KEPT: ({ retention }) => String(retention?.retainedDocuments ?? '-'),
      'LAST COMMIT': ({ lastCommit, lastCommitTime }) =>
        lastCommit ? `${shortCommit(lastCommit)}, ${ago(lastCommitTime)}` : 'none',
    },
  },
  {
    title: 'CLAIM',
    kinds: ['FluxClaim', 'ArgoCDClaim'],
    columns: { KIND: ({ kind }) => kind, BOUND: conditionOf('Bound'), HELD: conditionOf('Held') },
  },
];

function print(terminal: Terminal, records: readonly Overview[]): void {
  for (const { title, kinds, columns } of SECTIONS) {
    const rows = records
      .filter(({ kind }) => kinds.includes(kind))
      .map((record) => [
        shortName(record),
        readyCell(record.ready),
        ...Object.values(columns).map((cell) => cell(record)),
      ]);
    if (rows.length === 0) continue;
    terminal.table([title, 'READY', ...Object.keys(columns)], rows);
    terminal.print();
  }
  const withProblems = records.filter(({ problems }) => problems.length > 0);
  terminal.print(withProblems.length > 0 ? styled('strong', 'PROBLEMS') : styled('good', 'No problems'));
  for (const record of withProblems) {
    for (const problem of record.problems) terminal.print(styled('notice', describeRef(record)), `: ${problem}`);
  }
}

export function addStatus(program: Command, session: Session): void {
  defineCommand(program, {
    usage: 'status',
    summary: 'Show each cluster, target and claim with its lag, backlog, last commit and problems',
    examples: ['status', 'status -n shop -o json'],
  })
    .addOption(allNamespacesOption())
    .addOption(outputOption())
    .action(async ({ output }: { output?: Format }) => {
      const { terminal } = session;
      const access = await RecordAccess.of(session);
      const records = await terminal.during('Reading records', async () =>
        overviewsOf(access, await session.listInScope()),
      );
      if (output) {
        const items = records.map((record) => ({ ...record, ready: record.ready?.status ?? 'Unknown' }));
        terminal.data(formatted(items, output));
      } else if (records.length > 0) print(terminal, records);
      else terminal.note('No records found; "backflow connect" makes the first ones');
      if (!access.hasState) terminal.note(`Backlog and lag are unknown: ${NO_STATE}`);
    });
}
