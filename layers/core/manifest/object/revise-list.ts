import { canonicalJson, isJsonObject, type Json, sameField } from '#core/data';
import { itemLabel, orderMatters, sharedListKey } from './list-key.ts';
import { Pairs } from './pair-items.ts';
import { anyEnds, stepInto } from './path-set.ts';
import { means, type Place, type Versions } from './revise-context.ts';
import { childShape } from './shape.ts';
import { holdsTemplate, isTemplate, substitutionsIn } from './wildcard.ts';

type Lists = Versions<Json[]>;

/** Past this many comparisons, items without a key are paired only if identical or by position. */
const MAX_COMPARISONS = 10_000;

/** An item of the result, with its indexes in the existing and the wanted list. */
interface Entry {
  value: Json;
  from: number | undefined;
  to: number | undefined;
}

/** Revises one list: finds out which items stand for each other, revises each, and puts them in order. */
class ListRevision {
  private readonly lists: Lists;
  private readonly place: Place;
  private readonly key: string[] | undefined;

  constructor(lists: Lists, place: Place) {
    this.lists = lists;
    this.place = place;
    this.key = sharedListKey(place.path, [lists.existing, lists.wanted, lists.base]);
  }

  result(): Json[] {
    const { existing, wanted, base } = this.lists;
    const { run, threeWay, path } = this.place;
    const toBase = this.pairWritten(base);
    toBase.joinInOrder(this.editable(toBase, base));
    const history = this.pairLive();
    const pairs = this.pairWritten(wanted, threeWay ? { toBase, history } : undefined);
    if (threeWay) {
      for (const from of pairs.freeLeft().filter((index) => !this.isTemplated(index))) {
        pairs.join(from, history.rightOf[toBase.rightOf[from] ?? -1]);
      }
    }
    const editable = this.editable(pairs, wanted);
    if (!threeWay || (editable.length === 1 && this.isTemplated(editable[0] ?? -1))) pairs.joinInOrder(editable);

    const isNew = (to: number): boolean => !threeWay || !sameField(base[history.leftOf[to] ?? -1], wanted[to]);
    const inDoubt = pairs.freeLeft().some((from) => this.isTemplated(from)) && pairs.freeRight().some(isNew);
    if (inDoubt) run.withheld.push(path);

    const entries: Entry[] = [];
    const revise = (from: number | undefined, to: number | undefined, was: number | undefined): void => {
      const place = this.placeOf(from, to);
      const versions = { existing: existing[from ?? -1], wanted: wanted[to ?? -1], base: base[was ?? -1] };
      const stays = to === undefined && inDoubt && (this.isTemplated(from ?? -1) || !this.key);
      const value = stays ? versions.existing : this.reviseItem(versions, place);
      if (value !== undefined) entries.push({ value, from, to });
    };
    pairs.rightOf.forEach((to, from) => {
      const was = to === undefined ? toBase.rightOf[from] : (toBase.rightOf[from] ?? history.leftOf[to]);
      // An item whose past is claimed by another one was added in Git.
      const claimed = to === undefined && pairs.leftOf[history.rightOf[was ?? -1] ?? -1] !== undefined;
      revise(from, to, claimed ? undefined : was);
    });
    if (!inDoubt) for (const to of pairs.freeRight()) revise(undefined, to, history.leftOf[to]);

    const reordered = !threeWay || !isAscending(history.leftOf);
    const follow = reordered && !inDoubt && (!this.key || orderMatters(path));
    const items = arrange(entries, follow ? 'to' : 'from').map(({ value }) => value);
    return items.length === existing.length && items.every((item, i) => item === existing[i]) ? existing : items;
  }

  private reviseItem(versions: Versions, place: Place): Json | undefined {
    const { existing, wanted, base } = versions;
    const result = place.run.revise(versions, place);
    // Unlike a field, an item does not vanish by being null or by expanding to nothing.
    const gone = wanted === undefined && (!place.threeWay || base !== undefined);
    const pinned = anyEnds(place.keep) || place.added?.ends;
    return gone && !pinned && (existing === null || isTemplate(existing)) ? undefined : result;
  }

  private placeOf(from: number | undefined, to: number | undefined): Place {
    const { path, shape, keep, added } = this.place;
    const label = this.key && itemLabel(this.lists.existing[from ?? -1] ?? this.lists.wanted[to ?? -1], this.key);
    // An index names a whole item by its place in the file, and anything below an item by its place in `wanted`.
    const whole = to === undefined ? stepInto(keep, from).filter((set) => set.ends && !this.key) : [];
    const below = stepInto(keep, to).map(({ next }) => ({ ends: false, next }));
    return {
      ...this.place,
      path: [...path, to ?? from ?? 0],
      shape: childShape(shape, '*'),
      keep: [...stepInto(keep, label ?? '*'), ...whole, ...below],
      added: added?.next.get(from ?? -1),
    };
  }

  private isTemplated(from: number): boolean {
    return this.place.run.tracked && holdsTemplate(this.lists.existing[from]);
  }

  private label(item: Json | undefined): string {
    return this.key ? itemLabel(item, this.key) : canonicalJson(item);
  }

  /** The unpaired written items, if they may be taken for edited ones. */
  private editable(pairs: Pairs, live: Json[]): number[] {
    const free = pairs.freeLeft().filter((from) => {
      const place = this.placeOf(from, undefined);
      return !anyEnds(place.keep) && !place.added?.ends;
    });
    if (!free.some((from) => this.isTemplated(from))) return free;
    // With a placeholder in play, a wrong guess would write its value.
    const [only, counterpart] = [this.lists.existing[free[0] ?? -1], live[pairs.freeRight()[0] ?? -1]];
    return free.length === 1 && !this.key && isJsonObject(only) === isJsonObject(counterpart) ? free : [];
  }

  /** Pairs the file's items with those of a live list, wherever they are known to be the same item. */
  private pairWritten(live: Json[], past?: { toBase: Pairs; history: Pairs }): Pairs {
    const { existing, base } = this.lists;
    const pairs = new Pairs(existing.length, live.length);
    pairs.joinByLabel(
      (from) => this.label(existing[from]),
      (to) => this.label(live[to]),
    );
    const fits = (from: number, to: number): boolean => {
      if (!this.key) return means(existing[from], live[to], this.placeOf(from, to), true);
      const template = this.label(existing[from]);
      return isTemplate(template) && substitutionsIn(template, this.label(live[to])) !== undefined;
    };
    const free = pairs.freeLeft();
    if (free.length * pairs.freeRight().length > MAX_COMPARISONS) return pairs;
    if (!this.key)
      pairs.joinFirstFit(
        free.filter((from) => !this.isTemplated(from)),
        fits,
      );
    for (const from of past ? pairs.freeLeft().filter((index) => this.isTemplated(index)) : []) {
      const was = past?.toBase.rightOf[from] ?? -1;
      const to = past?.history.rightOf[was];
      if (to !== undefined && this.label(base[was]) === this.label(live[to])) pairs.join(from, to);
    }
    pairs.joinCertainFit(
      pairs.freeLeft().filter((from) => this.isTemplated(from)),
      fits,
    );
    return pairs;
  }

  private pairLive(): Pairs {
    const { base, wanted } = this.lists;
    const pairs = new Pairs(base.length, wanted.length);
    pairs.joinByLabel(
      (was) => this.label(base[was]),
      (to) => this.label(wanted[to]),
    );
    pairs.joinInOrder(pairs.freeLeft());
    return pairs;
  }
}

function isAscending(indexes: (number | undefined)[]): boolean {
  return indexes.filter((index) => index !== undefined).every((index, i, all) => index >= (all[i - 1] ?? 0));
}

/** Orders entries as in one list. Those that it lacks go behind their predecessor in the other list. */
function arrange(entries: Entry[], by: 'from' | 'to'): Entry[] {
  const other = by === 'from' ? 'to' : 'from';
  const sorted = (side: 'from' | 'to'): Entry[] =>
    entries.filter((entry) => entry[side] !== undefined).sort((a, b) => (a[side] ?? 0) - (b[side] ?? 0));
  const leading: Entry[] = [];
  const followers = new Map<Entry, Entry[]>();
  let group = leading;
  for (const entry of sorted(other)) {
    if (entry[by] === undefined) group.push(entry);
    else {
      group = [];
      followers.set(entry, group);
    }
  }
  return [...leading, ...sorted(by).flatMap((entry) => [entry, ...(followers.get(entry) ?? [])])];
}

export function reviseList(lists: Lists, place: Place): Json[] {
  const { existing, wanted, base } = lists;
  const { run } = place;
  const plain =
    ![existing, wanted].some((items) => items.some(isJsonObject)) && !(run.tracked && holdsTemplate(existing));
  if (!place.threeWay || !plain) return new ListRevision(lists, place).result();
  // A list of plain values, such as a command line, is one field: merging two edits could make nonsense.
  const result = new ListRevision({ ...lists, base: [] }, { ...place, threeWay: false }).result();
  if (result !== existing && !means(existing, base, place)) run.conflicts.push(place.path);
  return result;
}
