import type { Command } from 'commander';
import pLimit from 'p-limit';
import { collect } from '#core/data';
import { describeRef, explainStray, type StrayKey } from '#core/records';
import { checkRecord, type Finding } from '../health/check-record.ts';
import { type Format, formatted } from '../output/formats.ts';
import { count, type Style, styled } from '../output/terminal.ts';
import { PARALLEL_RECORDS, RecordAccess } from '../record-access.ts';
import type { Session } from '../session.ts';
import { allNamespacesOption, outputOption, remoteCommand } from './define-command.ts';

type Row = Finding & { readonly subject: string };

const STYLES: Readonly<Record<Finding['result'], Style>> = {
  ok: 'good',
  warning: 'notice',
  failed: 'bad',
  skipped: 'faint',
};

function strayRow(key: StrayKey): Row {
  return {
    subject: `Item ${JSON.stringify(key.namespace)} ${JSON.stringify(key.id)}`,
    check: 'key',
    result: 'failed',
    message: `it is no record and does nothing, so replace it in the table: ${explainStray(key)}`,
  };
}

async function runChecks(session: Session): Promise<Row[]> {
  const access = await RecordAccess.of(session);
  const { installation } = access;
  const items = await session.listInScope();
  const message = `${installation.recordsTable} has ${count(items.length, 'record')} to check`;
  const { checkDeadLetters } = await import('../health/check-installation.ts');
  const ofInstallation: Finding[] = [
    { check: 'records table', result: 'ok', message },
    ...(await checkDeadLetters(installation)),
  ];
  const records = await pLimit(PARALLEL_RECORDS).map(items, async (item) => {
    const subject = describeRef(item.ref);
    session.terminal.progress(`Checking ${subject}`);
    return (await checkRecord(access, item)).map((finding) => ({ subject, ...finding }));
  });
  const strays = await collect(installation.records.strays(session.scope));
  return [
    ...ofInstallation.map((finding) => ({ subject: `Installation ${installation.name}`, ...finding })),
    ...strays.map(strayRow),
    ...records.flat(),
  ];
}

export function addDoctor(program: Command, session: Session): void {
  remoteCommand(program, {
    usage: 'doctor',
    summary: "Try the installation and every record's connections, and give the fix for each failure",
    examples: ['doctor', 'doctor -n shop'],
  })
    .addOption(allNamespacesOption())
    .addOption(outputOption())
    .action(async ({ output }: { output?: Format }) => {
      const { terminal } = session;
      const rows = await terminal.during('Checking the installation', () => runChecks(session));
      const total = (wanted: Finding['result']): number => rows.filter(({ result }) => result === wanted).length;
      if (total('failed') > 0) session.exitCode = 1;
      if (output) return terminal.data(formatted(rows, output));
      terminal.table(
        ['RESULT', 'SUBJECT', 'CHECK', 'DETAIL'],
        rows.map(({ result, subject, check, message }) => [styled(STYLES[result], result), subject, check, message]),
      );
      terminal.print();
      terminal.print(
        `${total('ok')} ok, ${total('failed')} failed, ${count(total('warning'), 'warning')}, ${total('skipped')} skipped`,
      );
    });
}
