import { describe, expect, it } from 'vitest';
import { Pacer } from '../../functions/commit/publish/pacing.ts';
import { memoryStateTable } from '../support/memory-state.ts';

const provider = { spec: { url: 'https://example.com/a.git', push: { minInterval: 10_000 } } };

/** A lease's pacer at `now`. The repository's last push was reserved at `reservedAt`, by its mirror or by another. */
async function pacerAt(now: number, reservedAt: number, byItsMirror: boolean) {
  let time = reservedAt;
  const services = { state: memoryStateTable(), now: () => time };
  const pacer = new Pacer(services, provider);
  expect(await (byItsMirror ? pacer : new Pacer(services, provider)).reserve({ isMirror: true })).toBe(true);
  time = now;
  /** The time until which a producer has to wait, if it does. */
  return async (pacedSince?: number) =>
    (await pacer.reserve({ isMirror: false, pacedSince })) ? undefined : pacer.nextPushAt();
}

describe('an image update', () => {
  it('takes a free push', async () => {
    expect(await (await pacerAt(50_000, 40_000, false))()).toBeUndefined();
  });

  it("waits for the repository's next push", async () => {
    expect(await (await pacerAt(50_000, 49_000, true))()).toBe(59_000);
  });

  it("follows the mirror's push after two intervals, one update a lease", async () => {
    const waitingSince = await pacerAt(70_000, 69_000, true);
    expect(await waitingSince(60_000)).toBe(79_000);
    expect(await waitingSince(50_000)).toBeUndefined();
    expect(await waitingSince(50_000)).toBe(79_000);
  });

  it('goes on waiting when the push went to something other than its mirror', async () => {
    expect(await (await pacerAt(70_000, 69_000, false))(50_000)).toBe(79_000);
  });
});
