import type { Command } from 'commander';
import { label } from '../arguments.ts';
import { type Format, formatted } from '../output/formats.ts';
import { type FileOptions, readRecordFiles } from '../read-files.ts';
import { listDocument, recordDocument } from '../record-file.ts';
import type { Session } from '../session.ts';
import { addFileOptions, addNamespaceOption, offlineCommand, outputOption } from './define-command.ts';

export function addValidate(program: Command, session: Session): void {
  const command = offlineCommand(program, {
    usage: 'validate',
    summary: 'Check record files as apply does, with no AWS account',
    examples: ['validate -f records.yaml', 'validate -R -f records/ -o yaml'],
  });
  addFileOptions(addNamespaceOption(command))
    .addOption(outputOption())
    .action(async (options: FileOptions & { output?: Format }) => {
      const { terminal } = session;
      const { secrets, records } = await readRecordFiles(session, options);
      if (options.output) {
        return terminal.data(formatted(listDocument(records.map(recordDocument)), options.output));
      }
      for (const { name } of secrets) terminal.print(`secret/${name} valid`);
      for (const { ref } of records) terminal.print(`${label(ref)} valid`);
    });
}
