import type { Command } from 'commander';
import { isJsonObject, type Json } from '#core/data';
import { emitYaml } from '#core/manifest/yaml';
import { type RecordItem, statusSchema } from '#core/records';
import { ago, styled, type Terminal } from '../output/terminal.ts';
import { selectRecords, toDocument } from '../select-records.ts';
import type { Session } from '../session.ts';
import { currentStatus } from '../wait.ts';
import { allNamespacesOption, defineCommand } from './define-command.ts';

function printSection(terminal: Terminal, title: string, value: Json | undefined): void {
  if (value === undefined || (isJsonObject(value) && Object.keys(value).length === 0)) return;
  terminal.print(styled('strong', `${title}:`));
  for (const line of emitYaml(value).trimEnd().split('\n')) terminal.print(`  ${line}`);
}

async function describe(terminal: Terminal, item: RecordItem): Promise<void> {
  const { kind, namespace, name } = item.ref;
  for (const [title, value] of Object.entries({ Name: name, Namespace: namespace, Kind: kind })) {
    terminal.print(styled('strong', `${title}:`.padEnd(12)), value);
  }
  printSection(terminal, 'Metadata', item.metadata);
  printSection(terminal, 'Spec', (await toDocument(item)).spec);
  printSection(terminal, 'Requests', { ...item.requests });
  const hidden = Object.keys(statusSchema.shape);
  const details = Object.entries(isJsonObject(item.status) ? item.status : {}).filter(([key]) => !hidden.includes(key));
  printSection(terminal, 'Status', Object.fromEntries(details.sort(([a], [b]) => a.localeCompare(b))));
  const status = statusSchema.safeParse(item.status).data;
  printSection(terminal, 'Warnings', status?.warnings);
  terminal.print();
  if (!currentStatus(item)) terminal.print(styled('notice', 'This spec has not been reconciled yet.'));
  if (!status) return;
  terminal.table(
    ['CONDITION', 'STATUS', 'SINCE', 'REASON', 'MESSAGE'],
    status.conditions.map((one) => [one.type, one.status, ago(one.lastTransitionTime), one.reason, one.message]),
  );
}

export function addDescribe(program: Command, session: Session): void {
  defineCommand(program, {
    usage: 'describe <kind> [names...]',
    summary: 'Show records in full, with their conditions and warnings',
    examples: ['describe gittarget live -n shop', 'describe kubeproviders -A'],
  })
    .addOption(allNamespacesOption())
    .action(async (kind: string, names: string[]) => {
      const items = await selectRecords(session, [kind, ...names]);
      if (items.length === 0) session.terminal.note('No records found');
      for (const [index, item] of items.entries()) {
        if (index > 0) session.terminal.print();
        await describe(session.terminal, item);
      }
    });
}
