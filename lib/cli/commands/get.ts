import type { Command } from 'commander';
import type { RecordItem } from '#core/records';
import { label, parseNames } from '../arguments.ts';
import { readyCell } from '../output/cells.ts';
import { type Format, formatted } from '../output/formats.ts';
import { listDocument } from '../record-file.ts';
import { selectRecords, toDocument } from '../select-records.ts';
import type { Session } from '../session.ts';
import { currentStatus, readyCondition } from '../wait.ts';
import { allNamespacesOption, defineCommand, outputOption } from './define-command.ts';

function printTable({ terminal, allNamespaces }: Session, items: readonly RecordItem[]): void {
  const mixed = new Set(items.map(({ ref }) => ref.kind)).size > 1;
  const rows = items.map((item) => {
    const { ref } = item;
    const ready = readyCondition(currentStatus(item));
    return [
      ref.namespace,
      mixed ? label(ref) : ref.name,
      readyCell(ready),
      ready?.reason ?? 'Pending',
      ready?.message ?? '',
    ];
  });
  const first = allNamespaces ? 0 : 1;
  terminal.table(
    ['NAMESPACE', 'NAME', 'READY', 'REASON', 'MESSAGE'].slice(first),
    rows.map((row) => row.slice(first)),
  );
}

export function addGet(program: Command, session: Session): void {
  defineCommand(program, {
    usage: 'get <kind> [names...]',
    summary: 'Show records',
    examples: ['get gittargets -n shop', 'get all -A', 'get gittarget/live -n shop -o yaml'],
  })
    .addOption(allNamespacesOption())
    .addOption(outputOption('name', 'wide'))
    .action(async (kind: string, names: string[], { output }: { output?: Format | 'name' | 'wide' }) => {
      const { terminal } = session;
      const items = await selectRecords(session, [kind, ...names]);
      if (output === 'json' || output === 'yaml') {
        const documents = await Promise.all(items.map(toDocument));
        const isOne = parseNames([kind, ...names]).length === 1;
        terminal.data(formatted(isOne ? documents[0] : listDocument(documents), output));
      } else if (items.length === 0) {
        terminal.note(`No records found${session.allNamespaces ? '' : ` in the namespace ${session.namespace}`}`);
      } else if (output === 'name') for (const { ref } of items) terminal.print(label(ref));
      else printTable(session, items);
    });
}
