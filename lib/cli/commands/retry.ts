import type { Command } from 'commander';
import { describeRef, type RecordRef } from '#core/records';
import { styled } from '../output/terminal.ts';
import { forEachRecord, runRecord } from '../run-record.ts';
import { selectTargets } from '../select-records.ts';
import type { Session } from '../session.ts';
import { statusFields } from '../status-fields.ts';
import { getRecord } from '../wait.ts';
import { allNamespacesOption, defineCommand, timeoutOption } from './define-command.ts';

async function retry(session: Session, ref: RecordRef, timeout: number): Promise<void> {
  const { terminal } = session;
  const item = await getRecord(await session.installation(), ref);
  const before = statusFields(item.status).setAside ?? [];
  // The status can be a moment behind, so the target runs even if it lists nothing.
  const after = statusFields(await runRecord(session, ref, timeout)).setAside ?? [];
  const left = new Set(after.map(({ object }) => object));
  for (const { object } of before) if (!left.has(object)) terminal.print(`${object} `, styled('good', 'written'));
  for (const { object, message } of after)
    terminal.print(`${object} `, styled('bad', 'still set aside'), `: ${message}`);
  if (after.length > 0) session.exitCode = 1;
  else terminal.print(`${describeRef(ref)}: no change is set aside`);
}

export function addRetry(program: Command, session: Session): void {
  defineCommand(program, {
    usage: 'retry [target...]',
    summary: 'Try again to write the changes that were set aside',
    examples: ['retry live -n shop', 'retry -A'],
  })
    .usage('[options] [target]')
    .addOption(allNamespacesOption())
    .addOption(timeoutOption('5m'))
    .action(async (words: string[], { timeout }: { timeout: number }) =>
      forEachRecord(session, await selectTargets(session, words), (ref) => retry(session, ref, timeout)),
    );
}
