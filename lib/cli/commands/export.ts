import type { Command } from 'commander';
import { attempt, isJsonObject, type JsonObject, listSome, stringifyJson } from '#core/data';
import { describeRef, type RecordItem } from '#core/records';
import { byKind } from '../apply.ts';
import { type Format, formatted, yamlStream } from '../output/formats.ts';
import { listDocument, readRecordFile, recordDocument } from '../record-file.ts';
import { secretsOf } from '../secrets.ts';
import { toDocument } from '../select-records.ts';
import type { Session } from '../session.ts';
import { allNamespacesOption, defineCommand, outputOption } from './define-command.ts';

/** Applying one of these again would repeat what it asked for. */
const ONE_OFF_KINDS: readonly string[] = ['CommitRequest'];

async function exported({ terminal }: Session, item: RecordItem): Promise<JsonObject> {
  const { ref } = item;
  const stored = Object.entries(isJsonObject(item.metadata) ? item.metadata : {});
  const metadata = Object.fromEntries(stored.filter(([key]) => key === 'labels' || key === 'annotations'));
  const document = recordDocument({ ref, metadata, spec: (await toDocument(item)).spec ?? {} });
  const { issue } = await attempt(async () => readRecordFile('export', stringifyJson(document)));
  const cause = issue?.message.replace(/^export:\d+: /, '');
  if (cause) terminal.warn(`apply will refuse this output until ${describeRef(ref)} is mended: ${cause}`);
  return document;
}

export function addExport(program: Command, session: Session): void {
  defineCommand(program, {
    usage: 'export',
    summary: 'Print all records, or those of a namespace, in a form that apply reads',
    examples: ['export > backup.yaml', 'export -n shop -o json'],
  })
    .addOption(allNamespacesOption())
    .addOption(outputOption())
    .action(async ({ output }: { output?: Format }) => {
      const { terminal } = session;
      const records = (await session.listInScope()).filter(({ ref }) => !ONE_OFF_KINDS.includes(ref.kind)).sort(byKind);
      const items = await Promise.all(records.map((item) => exported(session, item)));
      terminal.data(output === 'json' ? formatted(listDocument(items), output) : yamlStream(items));
      if (items.length === 0) terminal.note('No records found');
      const secrets = new Set<string>();
      for (const item of records)
        for (const name of await secretsOf(item)) secrets.add(`${item.ref.namespace}/${name}`);
      if (secrets.size > 0) terminal.note(`Secrets are not exported. These records use ${listSome([...secrets], 20)}`);
    });
}
