import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { lacks } from '../../../support/programs.ts';
import { keyOf, realBuild, unhashed } from './kustomized.ts';
import { idOf, open } from './objects.ts';
import { RICH_OVERLAY } from './rich-overlay.ts';

const TEXTS = ['plain', 'no', '8080', '1_000', '', 'two\nlines\n', 'a: b', '0.5', 'null'];

/** Adds, changes, removes or moves an item of a list. */
function editList(holder, field, key, item, pick) {
  const items = (holder[field] ?? []).filter((other) => other[key] !== item[key]);
  // The order of ports means nothing, so a file keeps its own: they stay where they are, and new ones go last.
  const place = (holder[field] ?? []).findIndex((other) => other[key] === item[key]);
  if (pick([true, true, false])) items.splice(field === 'ports' ? (place + 10) % 10 : pick([0, 1, 9]), 0, item);
  holder[field] = items;
  if (items.length === 0) delete holder[field];
}

const EDITS = {
  Deployment: [
    ({ spec }, _containers, pick) => (spec.replicas = pick([0, 2, 3, 9])),
    ({ metadata }, containers, pick) => {
      const container = pick(containers);
      container.image = `${pick(['', 'mirror/'])}${metadata.name}-${container.name}${pick([':2', ':2.30', '@sha256:ab'])}`;
    },
    (_object, containers, pick) =>
      editList(pick(containers), 'env', 'name', { name: pick(['A', 'B', 'P']), value: `v${pick(TEXTS)}` }, pick),
    (_object, containers, pick) =>
      editList(
        pick(containers),
        'ports',
        'containerPort',
        pick([
          { containerPort: 80, name: pick(['a', 'b']) },
          { containerPort: 81, protocol: 'UDP' },
        ]),
        pick,
      ),
    ({ spec }, _containers, pick) =>
      editList(
        spec.template.spec,
        'containers',
        'name',
        { name: 'extra', image: `${spec.selector.matchLabels.app}-extra:1` },
        pick,
      ),
    (_object, containers, pick) => (pick(containers).args = [pick(TEXTS)]),
    ({ spec }, _containers, pick) => (spec.strategy = { rollingUpdate: { maxSurge: pick([2, '10%']) } }),
  ],
  Service: [
    ({ spec }, _none, pick) =>
      editList(spec, 'ports', 'port', { port: pick([80, 443]), targetPort: pick([8080, 'web']) }, pick),
  ],
  ConfigMap: [
    ({ data }, _none, pick) => (data[pick(['a', 'b', 'off', 'app.conf'])] = pick([...TEXTS, '"quoted"'])),
    ({ data }, _none, pick) => delete data[pick(['b', 'off', 'renamed'])],
  ],
  Widget: [
    ({ spec }, _none, pick) =>
      (spec[pick(['list', 'other'])] = pick([...TEXTS, 1, true, {}, { a: [1] }, [{ name: 'b' }]])),
  ],
};
const label = ({ metadata }, _containers, pick) => (metadata.labels[pick(['env', 'team', 'new'])] = pick(['a', 'b']));
const annotate = ({ metadata }, _containers, pick) => (metadata.annotations = { [pick(['a', 'b'])]: pick(TEXTS) });

/** Deleting these would change the objects that refer to them, which is refused. */
const REFERRED_TO = /^ConfigMap\/shop\/prod-(shared|settings|a$)/;

describe.skipIf(lacks('kustomize'))('random edits of an overlay that uses every feature', () => {
  const seeds = process.env.KUSTOMIZE_SEEDS?.split(',').map(Number) ?? [12, 26];

  it.each(seeds)('all land, and the real build equals the cluster after each round (seed %i)', async (seed) => {
    const numbers = fc.sample(fc.noBias(fc.nat()), { seed, numRuns: 1000 });
    const pick = (choices) => choices[numbers.pop() % choices.length];
    const { tree, folder } = await open(RICH_OVERLAY);
    const live = realBuild(tree);
    const outside = Object.entries(tree.snapshot()).filter(([path]) => !path.startsWith('live/'));
    const removed = [];

    /** Changes the cluster, and gives the call that mirrors that. */
    function nextCall() {
      const key = pick(Object.keys(live));
      const action = pick(['change', 'change', 'change', 'change', 'change', 'change', 'remove', 'restore', 'copy']);
      let document = structuredClone(live[key]);
      if (action === 'remove' && removed.length < 3 && !REFERRED_TO.test(key)) {
        removed.push(document);
        delete live[key];
        return (target) => target.remove(idOf(document));
      }
      if (action === 'restore' && removed.length > 0) document = removed.shift();
      else if (action === 'copy')
        document.metadata = {
          name: `${pick(['', 'prod-'])}copy${numbers.length}`,
          namespace: 'shop',
          labels: { ...document.metadata.labels, env: pick(['prod', 'test']) },
        };
      else pick([...EDITS[document.kind], annotate, label])(document, document.spec?.template?.spec.containers, pick);
      live[keyOf(document)] = document;
      return (target) => target.write(idOf(document), { document, keep: [], tracked: false, requested: true });
    }

    for (const size of [1, 1, 3, 8, 8, 20]) {
      const calls = Array.from({ length: size }, nextCall);
      const round = async (target) => {
        for (const call of calls) await call(target);
      };
      await folder.rehearse((scratch) => round(scratch).catch(() => {}));
      await round(folder);
      expect(unhashed(realBuild(tree))).toEqual(unhashed(live));
    }
    expect(tree.snapshot()).toMatchObject(Object.fromEntries(outside));
  });
});
