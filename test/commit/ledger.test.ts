import { createHash } from 'node:crypto';
import { expect, it } from 'vitest';
import { emptyLedgerEntry, MAX_PAYLOAD_BYTES, unpack } from '#core/state';
import { Ledger } from '../../functions/commit/mirror/lane/ledger.ts';

/** A document that compresses to no less than `bytes`. */
const noise = (seed: string, bytes: number) => ({
  data: { text: createHash('shake256', { outputLength: bytes }).update(seed).digest('base64') },
});

it.each([
  [100_000, 100_000, [true, true]],
  [300_000, 300_000, [true, false]],
  [500_000, 1000, [false, true]],
  [1000, 500_000, [true, false]],
  [500_000, 500_000, [false, false]],
])('fits an entry into an item, with a state of %i bytes and one of %i before an apply', (now, before, kept) => {
  const ledger = new Ledger(undefined, 'ledger').with([
    {
      ...emptyLedgerEntry({ group: '', resource: 'configmaps', namespace: 'shop', name: 'large' }),
      live: {
        uid: 'u',
        resourceVersion: '2',
        managers: {},
        base: { document: noise('now', now), keep: [] },
        applied: { after: '1', at: 1, base: noise('before', before) },
      },
    },
  ]);
  const [{ payload }] = ledger.puts(0);
  expect(payload.length).toBeLessThanOrEqual(MAX_PAYLOAD_BYTES);
  const { live } = JSON.parse(unpack(payload));
  expect(live).toMatchObject({ resourceVersion: '2', applied: { after: '1' } });
  expect([live.base !== undefined, live.applied.base !== undefined]).toEqual(kept);
});
