import type { Json } from '#core/data';
import { changesBetween, type FieldChange, overlaps } from '#core/manifest/kustomize';
import type { Output } from './output.ts';

export const isLines = (value: Json | undefined): value is string =>
  typeof value === 'string' && value.trimEnd().includes('\n');

/** The words at the start of two lines that they have in common. Digits are left out, since they may be a time. */
function leadOf(a: string, b: string): string {
  const shared = [...a].findIndex((character, at) => character !== b[at] || /\d/.test(character));
  return a.slice(0, shared === -1 ? a.length : shared).replace(/[A-Za-z]+$/, '');
}

/** How the lines start that differ between two renders of a text. Nothing if the others cannot be told from them. */
function varyingLeads({ from, to }: FieldChange): string[] | undefined {
  if (!isLines(from) || !isLines(to)) return undefined;
  const [a, b] = [from.split('\n'), to.split('\n')];
  const leads = a.flatMap((line, index) => (line === b[index] ? [] : [leadOf(line, b[index] ?? '')]));
  return a.length === b.length && leads.every((lead) => lead.trim()) ? leads : undefined;
}

const typeOf = (slot: string): string => slot.split('/', 2).join('/');

/** A chart puts a hash of its ConfigMap on the pods, so that they restart when it changes. */
function isChecksum({ path, from, to }: FieldChange): boolean {
  const isHash = (value: Json | undefined): boolean => typeof value === 'string' && /^[\da-f]{8,}$/.test(value);
  return (
    path.at(-2) === 'annotations' && /sum|hash|sha|digest/i.test(String(path.at(-1))) && isHash(from) && isHash(to)
  );
}

/** What differs between renders of the same values: random passwords, certificates and times. */
export class Noise {
  readonly #changes = new Map<string, FieldChange[]>();
  /** The types of the objects whose names vary. */
  readonly #renamed = new Set<string>();

  learn(first: Output, again: Output): void {
    for (const [slot, object] of first) {
      const other = again.get(slot);
      if (other) this.#changes.set(slot, [...this.in(slot), ...changesBetween(object, other)]);
      else this.#renamed.add(typeOf(slot));
    }
  }

  in(slot: string): readonly FieldChange[] {
    return this.#changes.get(slot) ?? [];
  }

  explains(slot: string, { path, from, to }: FieldChange): boolean {
    return this.in(slot).some((noise) => {
      if (noise.path.length > path.length || !overlaps(noise.path, path)) return false;
      const leads = varyingLeads(noise);
      const steady = (text: Json | undefined): string =>
        String(text)
          .split('\n')
          .map((line) => leads?.find((lead) => line.startsWith(lead)) ?? line)
          .join('\n');
      return !leads || steady(from) === steady(to);
    });
  }

  /** Whether two outputs agree on every object but one. */
  agree(expected: Output, actual: Output, except: string): boolean {
    return [...new Set([...expected.keys(), ...actual.keys()])].every((slot) => {
      const [a, b] = [expected.get(slot), actual.get(slot)];
      if (!a || !b) return this.#renamed.has(typeOf(slot));
      return (
        slot === except || changesBetween(a, b).every((change) => isChecksum(change) || this.explains(slot, change))
      );
    });
  }

  /** The changes that count. */
  filter(slot: string, changes: readonly FieldChange[]): FieldChange[] {
    return changes.filter((change) => !isChecksum(change) && !this.explains(slot, change));
  }
}
