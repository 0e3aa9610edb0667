import type { Command } from 'commander';
import { applyFile } from '../apply.ts';
import { type FileOptions, readRecordFiles } from '../read-files.ts';
import type { Session } from '../session.ts';
import { addFileOptions, defineCommand } from './define-command.ts';

export function addApply(program: Command, session: Session): void {
  const command = defineCommand(program, {
    usage: 'apply',
    summary: 'Check records and secrets, then store them',
    examples: ['apply -f records.yaml', 'apply -n shop -f secrets.yaml -f records/', 'apply -f - < backup.yaml'],
  });
  addFileOptions(command).action(async (options: FileOptions) => {
    const file = await readRecordFiles(session, options);
    await applyFile(await session.installation(), file, (line) => session.terminal.print(line));
  });
}
