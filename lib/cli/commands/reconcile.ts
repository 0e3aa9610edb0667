import type { Command } from 'commander';
import { describeRef } from '#core/records';
import { parseRefs } from '../arguments.ts';
import { forEachRecord, printWarnings, runRecord } from '../run-record.ts';
import type { Session } from '../session.ts';
import { defineCommand, timeoutOption } from './define-command.ts';

export function addReconcile(program: Command, session: Session): void {
  defineCommand(program, {
    usage: 'reconcile <kind> [names...]',
    summary: 'Run records now and wait for the result; for a target, publish an inventory',
    examples: ['reconcile gittarget live -n shop', 'reconcile gitbranch/main -n shop'],
  })
    .addOption(timeoutOption('5m'))
    .action((kind: string, names: string[], { timeout }: { timeout: number }) =>
      forEachRecord(session, parseRefs([kind, ...names], session.namespace), async (ref) => {
        printWarnings(session, ref, await runRecord(session, ref, timeout));
        session.terminal.print(`${describeRef(ref)} is reconciled`);
      }),
    );
}
