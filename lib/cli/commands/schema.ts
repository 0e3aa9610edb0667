import { type Command, Option } from 'commander';
import { parseKind } from '../arguments.ts';
import { type Format, formatted } from '../output/formats.ts';
import { recordFileSchema, specSchemaOf } from '../schema/json-schema.ts';
import { kindReference, recordsReference } from '../schema/reference.ts';
import type { Session } from '../session.ts';
import { offlineCommand } from './define-command.ts';

export function addSchema(program: Command, { terminal }: Session): void {
  offlineCommand(program, {
    usage: 'schema [kind]',
    summary: "Print the JSON Schema of record files, or of one kind's spec",
    examples: ['schema > records.schema.json', 'schema gittarget -o markdown'],
  })
    .addOption(new Option('-o, --output <format>', 'print in this format').choices(['json', 'yaml', 'markdown']))
    .action((word: string | undefined, { output = 'json' }: { output?: Format | 'markdown' }) => {
      const kind = word === undefined ? undefined : parseKind(word);
      if (output === 'markdown') terminal.data(kind ? kindReference(kind) : recordsReference());
      else terminal.data(formatted(kind ? specSchemaOf(kind) : recordFileSchema(), output));
    });
}
