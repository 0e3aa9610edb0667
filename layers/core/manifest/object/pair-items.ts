/** Pairs the items of a left and a right list, by index. An item is free until it is paired. */
export class Pairs {
  readonly leftOf: (number | undefined)[];
  readonly rightOf: (number | undefined)[];
  private readonly excluded = new Set<number | undefined>();

  constructor(leftCount: number, rightCount: number) {
    this.rightOf = new Array<undefined>(leftCount).fill(undefined);
    this.leftOf = new Array<undefined>(rightCount).fill(undefined);
  }

  /** Does nothing unless both items exist and are free. */
  join(left: number | undefined, right: number | undefined): void {
    if (left === undefined || right === undefined) return;
    if (this.rightOf[left] !== undefined || this.leftOf[right] !== undefined) return;
    this.rightOf[left] = right;
    this.leftOf[right] = left;
  }

  /** Keeps a right item from counting as free. */
  exclude(right: number | undefined): void {
    this.excluded.add(right);
  }

  freeLeft(): number[] {
    return this.rightOf.flatMap((right, left) => (right === undefined ? [left] : []));
  }

  freeRight(): number[] {
    return this.leftOf.flatMap((left, right) => (left === undefined && !this.excluded.has(right) ? [right] : []));
  }

  /** Pairs each of `lefts` with the first free item that fits. */
  joinFirstFit(lefts: number[], fits: (left: number, right: number) => boolean): void {
    const rights = this.freeRight();
    for (const left of lefts) {
      const found = rights.findIndex((right) => fits(left, right));
      if (found !== -1) this.join(left, rights.splice(found, 1)[0]);
    }
  }

  /**
   * Pairs `lefts` only where that leaves no doubt: an item with the one free item that fits it, or all in order when
   * no free item that fits any of them would be left over.
   */
  joinCertainFit(lefts: number[], fits: (left: number, right: number) => boolean): void {
    const fitting = new Map(lefts.map((left) => [left, this.freeRight().filter((right) => fits(left, right))]));
    for (let progressed = true; progressed; ) {
      progressed = false;
      for (const [left, rights] of fitting) {
        const free = rights.filter((right) => this.leftOf[right] === undefined);
        fitting.set(left, free);
        if (free.length > 1) continue;
        this.join(left, free[0]);
        fitting.delete(left);
        progressed = true;
      }
    }
    const rights = [...new Set([...fitting.values()].flat())].sort((a, b) => a - b);
    const open = [...fitting];
    if (rights.length !== open.length || !open.every(([, free], i) => free.includes(rights[i] ?? -1))) return;
    for (const [i, [left]] of open.entries()) this.join(left, rights[i]);
  }

  /** Pairs `lefts` with the free items in order, as if each was edited, if there are equally many. */
  joinInOrder(lefts: number[]): void {
    const rights = this.freeRight();
    if (lefts.length !== rights.length) return;
    for (const [i, left] of lefts.entries()) this.join(left, rights[i]);
  }
}
