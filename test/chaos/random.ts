import { createHash } from 'node:crypto';

/** A stream of choices that depends only on its seed and name, so that one actor's draws do not shift another's. */
export function randomStream(seed: number, name: string) {
  let drawn = 0;
  const bytes = (outputLength: number) =>
    createHash('shake128', { outputLength }).update(`${seed} ${name} ${drawn++}`).digest();
  const next = () => bytes(4).readUInt32BE() / 2 ** 32;
  const below = (limit: number) => Math.floor(next() * limit);
  return {
    below,
    chance: (probability: number) => next() < probability,
    pick: <T>(items: readonly T[]) => items[below(items.length)] as T,
    /** Text that does not compress. */
    text: (length: number) => bytes(length).toString('base64url').slice(0, length),
    /** Gives a function that deals every item once before any again, so that a short run meets them all. */
    deck<T>(items: readonly T[]) {
      const left: T[] = [];
      return () => {
        if (left.length === 0) left.push(...items);
        return left.splice(below(left.length), 1)[0] as T;
      };
    },
  };
}

export type Random = ReturnType<typeof randomStream>;
