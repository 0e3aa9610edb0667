import { expect, it } from 'vitest';
import { MINUTE } from '#core/data';
import { randomStream } from '../../chaos/random.ts';
import { pathOf } from '../memory-branch.ts';
import { killer, proposing, START } from './proposing.ts';

const SEEDS = Number(process.env.PROPOSAL_SEEDS ?? 12);
const NAMES = ['a', 'b', 'c', 'd'];

// People edit `x` and `z` in the cluster, and `w` on the base, where they also overwrite the others.

it.each(Array.from({ length: SEEDS }, (_, seed) => seed))(
  'ends with every edit merged or rejected: seed %i',
  async (seed) => {
    const random = randomStream(seed, 'reviews');
    const team = await proposing({ push: { minInterval: random.pick(['0s', '10s']) } });
    const { branch, host, repository } = team;
    let isCalm = false;
    killer(branch, () => !isCalm && random.chance(0.02));
    const story: string[] = [];
    /** The objects whose values Git may rightly have changed. */
    const overwritten = new Set<string>();
    const value = () => random.pick(['1', '2', '3']);

    const acts = {
      edit: (name: string) =>
        team.change(random.pick(['alice', 'bob', 'dave']), name, {
          ...(!branch.live.has(`configmaps/shop/${name}`) && START),
          [random.pick(['x', 'z'])]: value(),
          [random.pick(['x', 'z'])]: value(),
        }),
      remove: (name: string) =>
        branch.live.has(`configmaps/shop/${name}`) && branch.journal([branch.delete('bob', name)]),
      push(name: string) {
        overwritten.add(name);
        const data = team.dataOn('trunk', name);
        return data && team.pushTo('trunk', name, { ...data, [random.pick(['w', 'x'])]: value() });
      },
      async end(_: string, how: 'merge' | 'close') {
        // Like a host, the reviewer merges only what has no conflict.
        const ready = Object.entries(await team.open()).filter(([, commits]) => !commits[0]?.startsWith('not on'));
        if (ready.length > 0) await host.store[how](Number(random.pick(ready)[0]));
      },
      outage: () => host.outage(!host.failure),
      fault: () =>
        repository.faults.push(...random.pick([['lost-reply'], [() => {}, 'lost-reply'], [() => {}, 'delayed']])),
      land: () => repository.landDelayed(),
    };
    for (let step = 0; step < 30; step++) {
      const [act, how] = random
        .pick([
          'edit',
          'edit',
          'edit',
          'edit',
          'edit',
          'remove',
          'push',
          'end merge',
          'end merge',
          'end close',
          'outage',
          'fault',
          'land',
        ])
        .split(' ');
      const name = random.pick(NAMES);
      story.push(`${act} ${how ?? name}`);
      await acts[act](name, how);
      if (random.chance(0.8)) await branch.ring(random.pick([1000, 10_000, MINUTE]));
    }

    isCalm = true;
    host.outage(false);
    repository.faults.length = 0;
    for (let merges = 0; ; merges++) {
      await team.rest(60 * MINUTE);
      await team.look();
      const open = await team.open();
      expect(Object.values(open).flat(), story.join()).not.toContain('not on the tip of the base');
      expect((await team.report()).open.map(({ number }) => String(number)).sort()).toEqual(Object.keys(open).sort());
      // No proposal changes a field to a value that Backflow's branch does not have.
      for (const { branch: proposal } of await host.store.list('open')) {
        for (const name of NAMES) {
          const [base, proposed, kept] = ['trunk', proposal, 'main'].map((one) => team.dataOn(one, name));
          for (const key of ['x', 'z', 'w'])
            if (proposed?.[key] !== base?.[key]) expect(proposed?.[key], `${name}.${key}: ${story}`).toBe(kept?.[key]);
        }
      }
      const [first] = Object.keys(open);
      if (!first) break;
      expect(merges).toBeLessThan(4);
      await host.store.merge(Number(first));
    }
    const rejected = (await team.report()).rejected.map(({ object }) => object);
    for (const name of NAMES) {
      const [kept, proposed] = ['main', 'trunk'].map((one) => team.dataOn(one, name));
      const isRejected = rejected.includes(`ConfigMap shop/${name}`);
      if (isRejected) expect(proposed, `${pathOf(name)}: ${story}`).not.toEqual(kept);
      else expect(proposed, `${pathOf(name)}: ${story}`).toEqual(kept);
      if (!overwritten.has(name))
        expect(kept, `${pathOf(name)}: ${story}`).toEqual(branch.live.get(`configmaps/shop/${name}`)?.data);
    }
    const branches = host.store.pulls.map((pull) => pull.branch);
    expect(branches).toEqual([...new Set(branches)]);
  },
);
