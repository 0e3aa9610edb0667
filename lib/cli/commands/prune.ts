import type { Command } from 'commander';
import { describeRef, type RecordRef } from '#core/records';
import { age, ago, type Cell, count, styled, type Terminal } from '../output/terminal.ts';
import { forEachRecord, printWarnings, runRecord } from '../run-record.ts';
import { selectTargets } from '../select-records.ts';
import type { Session } from '../session.ts';
import { type StatusFields, statusFields } from '../status-fields.ts';
import { allNamespacesOption, defineCommand, timeoutOption } from './define-command.ts';

interface Options {
  readonly approve?: boolean;
  readonly timeout: number;
}

function removalCell(removeAfter: string | undefined, held: boolean): Cell {
  if (!removeAfter) return 'kept';
  const left = Date.parse(removeAfter) - Date.now();
  if (left > 0) return styled('notice', `goes in ${age(left)}`);
  return styled('bad', held ? 'goes when approved' : 'goes at the next inventory');
}

function printKept(terminal: Terminal, name: string, { prune, retention }: StatusFields): void {
  if (!prune?.kept.length) {
    terminal.print(`${name}: nothing is kept, and nothing would go`);
    return;
  }
  const total = retention?.retainedDocuments ?? prune.kept.length;
  terminal.print(
    `${name} keeps ${count(total, 'document')} with no object in the cluster (prune.mode: ${retention?.mode})`,
  );
  terminal.table(
    ['OBJECT', 'FILE', 'MISSED', 'FATE'],
    prune.kept.map((one) => [
      one.object,
      one.path,
      ago(one.missingSince),
      removalCell(one.removeAfter, prune.held !== undefined),
    ]),
  );
  if (total > prune.kept.length) terminal.print(`and ${total - prune.kept.length} more`);
}

async function prune(session: Session, ref: RecordRef, { approve, timeout }: Options): Promise<void> {
  const { terminal } = session;
  const name = describeRef(ref);
  let status = await runRecord(session, ref, timeout);
  printKept(terminal, name, statusFields(status));
  const held = statusFields(status).prune?.held;
  if (approve && held) {
    await (await session.installation()).records.request(ref, { approvePrune: held.id });
    status = await runRecord(session, ref, timeout);
    const after = statusFields(status);
    if (after.prune?.held) {
      terminal.error(`${name}: the sweep changed while it was being approved, so it is still held; review it again`);
      session.exitCode = 1;
    } else {
      const left = count(after.retention?.retainedDocuments ?? 0, 'document');
      terminal.print(`${name}: approved the sweep of ${count(held.documents, 'document')}; ${left} still kept`);
    }
  } else if (approve) terminal.print(`${name}: no sweep is held, so there is nothing to approve`);
  printWarnings(session, ref, status);
}

export function addPrune(program: Command, session: Session): void {
  defineCommand(program, {
    usage: 'prune [target...]',
    summary: 'List the documents whose objects are gone, and approve a held sweep',
    examples: ['prune -n shop', 'prune live -n shop --approve'],
  })
    .usage('[options] [target]')
    .option('--approve', 'let the held sweep remove its documents')
    .addOption(allNamespacesOption().conflicts('approve'))
    .addOption(timeoutOption('5m'))
    .action(async (words: string[], options: Options) =>
      forEachRecord(session, await selectTargets(session, words), (ref) => prune(session, ref, options)),
    );
}
