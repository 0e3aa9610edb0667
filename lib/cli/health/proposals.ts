import { listSome } from '#core/data';
import { type RecordRef, shortName } from '#core/records';
import { ago, styled, type Terminal } from '../output/terminal.ts';
import type { StatusFields } from '../status-fields.ts';

const MAX_NAMED = 2;

function objectsCell(objects: readonly string[], total: number): string {
  const shown = objects.slice(0, MAX_NAMED);
  return shown.join(', ') + (total > shown.length ? ` and ${total - shown.length} more` : '');
}

/** The open pull requests of targets and image automations, and the edits that were rejected and are still live. */
export function printProposals(terminal: Terminal, records: readonly (RecordRef & StatusFields)[]): void {
  const open = records.flatMap(({ proposals = [], pullRequest, ...record }) => [
    ...proposals.map(({ url, branch, authors, objects, objectCount, since }) => [
      url ?? styled('notice', `${branch} (not opened yet)`),
      shortName(record),
      listSome(authors, MAX_NAMED),
      ago(since),
      objectsCell(objects, objectCount),
    ]),
    ...(pullRequest?.state === 'open'
      ? [[pullRequest.url, shortName(record), record.kind, ago(record.lastPushTime), 'images']]
      : []),
  ]);
  const rejected = records.flatMap(({ rejected: { count = 0, objects = [] } = {}, ...record }) => [
    ...objects.map(({ object, url }) => [object, shortName(record), url]),
    ...(count > objects.length ? [[`and ${count - objects.length} more`, shortName(record), '']] : []),
  ]);
  const tables = [
    { headings: ['PROPOSAL', 'FOR', 'BY', 'SINCE', 'CHANGES'], rows: open },
    { headings: ['REJECTED DRIFT', 'TARGET', 'CLOSED IN'], rows: rejected },
  ];
  for (const { headings, rows } of tables.filter((table) => table.rows.length > 0)) {
    terminal.table(headings, rows);
    terminal.print();
  }
}
