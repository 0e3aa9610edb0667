import { listSome } from '#core/data';
import type { FirstPush, PlannedWrite } from '#core/mirror';
import { count } from './terminal.ts';

function writeLines(write: PlannedWrite): string[] {
  if (write.action === 'refuse') return [`  refuse ${write.object}: ${write.reason}: ${write.message}`];
  const fields = write.fields.length > 0 ? `: ${listSome(write.fields, 10)}` : '';
  const files = write.files.map(({ path, change }) => `    ${change} ${path}`);
  return [`  ${write.action} ${write.object}${fields}`, ...files];
}

/** What a target's first push would do, in lines. */
export function firstPushLines({ writes, unchanged, tracked, faults }: FirstPush): string[] {
  const files = new Set(
    writes.flatMap((write) => (write.action === 'refuse' ? [] : write.files.map(({ path }) => path))),
  );
  const left = tracked > 0 ? `, ${tracked} of them because Flux or Argo CD applies Git's version` : '';
  return [
    `The first push would change ${files.size > 0 ? count(files.size, 'file') : 'nothing'}${faults.length > 0 ? ', as far as could be listed' : ''}`,
    ...writes.flatMap(writeLines),
    ...(unchanged > 0 ? [`  leave ${count(unchanged, 'object')} unchanged${left}`] : []),
  ];
}
