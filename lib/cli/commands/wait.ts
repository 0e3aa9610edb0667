import type { Command } from 'commander';
import { describeRef } from '#core/records';
import { parseRefs, usageError } from '../arguments.ts';
import { forEachRecord, printWarnings } from '../run-record.ts';
import type { Session } from '../session.ts';
import { waitUntilReady } from '../wait.ts';
import { defineCommand, timeoutOption } from './define-command.ts';

export function addWait(program: Command, session: Session): void {
  defineCommand(program, {
    usage: 'wait <kind> [names...]',
    summary: 'Wait until records are Ready for their current specs',
    examples: ['wait gittarget live -n shop --timeout 2m', 'wait kubeprovider/prod gitbranch/main -n shop'],
  })
    .addOption(timeoutOption('30s'))
    .option('--for <condition>', 'only condition=Ready, which is the default')
    .action(async (kind: string, names: string[], options: { timeout: number; for?: string }) => {
      if (options.for !== undefined && !/^condition=ready(=true)?$/i.test(options.for)) {
        throw usageError('--for: only condition=Ready can be waited for');
      }
      const refs = parseRefs([kind, ...names], session.namespace);
      const installation = await session.installation();
      await forEachRecord(session, refs, async (ref) => {
        const status = await session.terminal.during(`Waiting for ${describeRef(ref)}`, () =>
          waitUntilReady(installation, ref, options.timeout),
        );
        printWarnings(session, ref, status);
        session.terminal.print(`${describeRef(ref)} is ready`);
      });
    });
}
