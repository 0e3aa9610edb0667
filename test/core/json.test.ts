import fc from 'fast-check';
import { expect, it } from 'vitest';
import { digest, sameField, sameJson } from '#core/data';

it('takes two values for the same exactly when their digests are', () => {
  // Few scalars and keys, so that many pairs are equal or nearly so.
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 2 },
      fc.constantFrom(undefined, null, 0, -0, 1, 1n, '1'),
      fc.array(tie('value'), { maxLength: 2 }),
      fc.dictionary(fc.constantFrom('a', 'constructor', '__proto__'), tie('value'), { maxKeys: 2 }),
    ),
  }));
  const agrees = (a, b) => sameJson(a, b) === (digest(a) === digest(b));
  fc.assert(fc.property(value, value, agrees), { seed: 1, numRuns: 10_000 });
});

it('ignores key order and undefined members', () => {
  expect(sameJson({ a: 1, b: [{ c: 2, d: undefined }] }, { b: [{ c: 2 }], a: 1, e: undefined })).toBe(true);
  expect(sameJson({ a: null }, {})).toBe(false);
});

it('tells an absent field from a null one', () => {
  expect([sameJson(undefined, null), sameField(undefined, null)]).toEqual([true, false]);
});

it('keeps the digests that are stored', () => {
  // The start of the SHA-256 of {"a":[1,null],"b":9007199254740993}.
  expect(digest({ b: 9007199254740993n, a: [1, null], c: undefined })).toBe('a001b96528c7bb4ea74083daba288951');
});
