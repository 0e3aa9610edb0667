import { timestamp } from '#core/data';
import type { Credit, ParsedCommit } from '#core/mirror';
import type { Condition } from '#core/records';
import { type Cell, styled } from './terminal.ts';

export const CREDIT_COLUMNS = ['COMMIT', 'TIME', 'AUTHOR', 'EVIDENCE'];

export function shortCommit(oid: string): string {
  return oid.slice(0, 7);
}

export function creditCells(
  { oid, time }: ParsedCommit,
  { author, impersonator, coAuthors, evidence }: Credit,
): Cell[] {
  const others = coAuthors.map((one) => one.replace(/ <[^<]*>$/, ''));
  const names = [impersonator ? `${author} (by ${impersonator})` : author, ...others].join(', ');
  const isSure = ['audit', 'late', 'git'].includes(evidence);
  return [styled('faint', shortCommit(oid)), timestamp(time), names, isSure ? evidence : styled('notice', evidence)];
}

/** For `-o json` and `-o yaml`. */
export function creditData({ oid, time, auditIds }: ParsedCommit, credit: Credit): object {
  return { commit: oid, time: timestamp(time), ...credit, auditIds };
}

export function readyCell(ready: Condition | undefined): Cell {
  if (ready?.status === 'True') return styled('good', 'True');
  return styled(!ready || ready.reason === 'Progressing' ? 'notice' : 'bad', ready?.status ?? 'Unknown');
}
