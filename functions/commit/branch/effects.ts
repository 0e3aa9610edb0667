import { chunk } from '#core/data';
import { type Put, partitions, type StateTable } from '#core/state';
import type { Turn } from './turn.ts';

/** What is stored once a round's commits have landed. Applying it twice, or again after a part of it, is harmless. */
export interface Effects {
  /** Ledger entries, and changes that wait. */
  readonly store: readonly Put[];
  /** Written after those: journal entries cut down to what was not taken, and progress that others act on. */
  readonly trim: readonly Put[];
  /** Keys of journal entries that are done with. They go last. */
  readonly remove: readonly string[];
}

export function mergeEffects(all: readonly Effects[]): Effects {
  return {
    store: all.flatMap(({ store }) => store),
    trim: all.flatMap(({ trim }) => trim),
    remove: all.flatMap(({ remove }) => remove),
  };
}

const WRITES_PER_CHECK = 400;

export async function applyEffects(
  table: StateTable,
  turn: Turn,
  branch: string,
  { store, trim, remove }: Effects,
): Promise<void> {
  for (const puts of [...chunk(store, WRITES_PER_CHECK), ...chunk(trim, WRITES_PER_CHECK)]) {
    await turn.check();
    await table.putMany(puts);
  }
  for (const keys of chunk(remove, WRITES_PER_CHECK)) {
    await turn.check();
    await table.deleteMany(keys.map((sk) => ({ pk: partitions.journal(branch), sk })));
  }
}
