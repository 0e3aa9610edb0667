import { describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import { objectKey, Problem } from '#core/data';
import { KubeError } from '#core/kube';
import { progressStatus, progressWarnings } from '../../functions/reconcile/records/target-status.ts';
import { personsFile } from '../support/appliers/fixtures.ts';
import { lacks } from '../support/programs.ts';
import { bodiless } from './model.ts';
import {
  ALICE,
  ARGO,
  BY_RELEASE,
  deployment,
  FLUX,
  HELM,
  helmRelease,
  manifest,
  REPOSITORY,
  ReleaseBranch,
} from './release-branch.ts';

const BOB = { user: 'bob', manager: 'kubectl-edit' };
const COPY = 'live/shop/apps/deployments/web.yaml';
const IMAGE = 'Update Deployment shop/web: spec.template.spec.containers[web].image';
const CLAIMED = {
  target: { applierClaimRef: { kind: 'FluxClaim', name: 'claim' } },
  binding: { applier: { kind: 'Flux', namespace: 'shop', name: 'app' } },
};
const BOTH = ['deployments', 'helmreleases'];

async function installed(options = {}) {
  const site = await ReleaseBranch.open(options);
  await site.deliver(site.write(HELM, deployment()));
  return site;
}

describe('an object that a release in the folder renders', () => {
  it.each([
    ['an unclaimed', {}],
    ['a claimed', CLAIMED],
  ])('gets no file and no commit from its controllers in %s target', async (_what, options) => {
    const site = await installed(options);
    const operator = { user: 'system:serviceaccount:shop:web', manager: 'web-operator' };
    await site.deliver(site.write(HELM, deployment({ tag: '1.2' })));
    await site.deliver(bodiless(site.write(HELM, deployment({ tag: '1.3' }))));
    await site.deliver(site.found(site.write(HELM, deployment({ tag: '1.4' }))));
    await site.deliver(site.write(operator, deployment({ tag: '1.5' })));
    await site.deliver(
      site.scale({ user: 'system:kube-controller-manager', manager: 'kube-controller-manager' }, 7, 'autoscaler'),
    );
    expect((await site.branch.ledger())[0].live.replicas).toBe(7);
    await site.deliver(site.delete(HELM, deployment()));
    expect(await site.review()).toMatchObject({ ahead: 0, retained: 0 });
    const { claim, setAside } = await site.branch.targetProgress();
    expect([site.log, site.paths, await site.notices(), claim, setAside]).toEqual([
      [],
      ['live/web.yaml'],
      [],
      undefined,
      {},
    ]);
  });

  it('gets none in a first snapshot that reaches its release only later', async () => {
    const site = await ReleaseBranch.open({ files: {}, resources: BOTH });
    const release = site.write(ALICE, helmRelease());
    await site.deliver(site.found(site.write(HELM, deployment())));
    await site.deliver(site.found(release));
    expect(site.paths).toEqual(['live/shop/helm.toolkit.fluxcd.io/helmreleases/web.yaml']);
  });

  it.each([
    [
      'delete',
      (site) => site.delete(ALICE, deployment()),
      /^NotRendered: alice's delete of .*web .*HelmRelease shop\/web/,
    ],
    [
      'new object',
      (site) => site.write(ALICE, manifest('ConfigMap', 'copy', {}, { labels: BY_RELEASE })),
      /^NotRendered: alice's create of .*copy .*HelmRelease shop\/web/,
    ],
    [
      'new object that only an inventory finds',
      (site) => site.found(site.write(ALICE, manifest('ConfigMap', 'copy', {}, { labels: BY_RELEASE }))),
      /^NotRendered: A change to .*copy whose author is unknown/,
    ],
  ])("has a person's %s refused by name", async (_what, act, notice) => {
    const site = await installed({ resources: ['deployments', 'configmaps'] });
    await site.deliver(act(site));
    expect([site.log, await site.notices()]).toEqual([[], [expect.stringMatching(notice)]]);
  });

  it.each([false, true])(
    'has the edit of a hook refused by name, with includeGenerated %s',
    async (includeGenerated) => {
      const site = await ReleaseBranch.open({ resources: ['configmaps'], rule: { includeGenerated } });
      const metadata = { labels: BY_RELEASE, annotations: { 'helm.sh/hook': 'pre-upgrade' } };
      await site.deliver(site.write(HELM, manifest('ConfigMap', 'hook', { data: { a: '1' } }, metadata)));
      await site.deliver(site.write(ALICE, manifest('ConfigMap', 'hook', { data: { a: '2' } }, metadata)));
      expect([site.log, await site.notices()]).toEqual([
        [],
        [expect.stringMatching(/^HelmHook: alice's .*hook .*HelmRelease shop\/web/)],
      ]);
    },
  );

  it('has the edit of a Secret refused by name, without its data', async () => {
    const recipients = ['age1ql3z7hjy54pw3hyww5ayyfg7zqgvc7w3j2elw8zmrj2kg5sfn9aqmcac8p'];
    const site = await ReleaseBranch.open({ resources: ['secrets'], target: { encryption: { age: { recipients } } } });
    const secret = (text) => manifest('Secret', 'login', { data: { password: btoa(text) } }, { labels: BY_RELEASE });
    await site.deliver(bodiless(site.write(HELM, secret('first'))));
    await site.deliver(bodiless(site.write(HELM, secret('rotated'))));
    await site.deliver(bodiless(site.write(ALICE, secret('by hand'))));
    expect([site.log, await site.notices()]).toEqual([
      [],
      [expect.stringMatching(/^SecretValue: alice's update of .*login /)],
    ]);
    expect(JSON.stringify([await site.branch.ledger(), await site.notices()])).not.toContain(btoa('by hand'));
  });

  it('has an edit named that an upgrade undid before it was read', async () => {
    const site = await installed();
    const edit = bodiless(site.write(ALICE, deployment({ tag: '2.0' })));
    await site.deliver(edit, bodiless(site.write(HELM, deployment())));
    expect([site.log, await site.notices()]).toEqual([[], [expect.stringMatching(/^EditOverwritten: alice's update/)]]);
  });

  it('gets none if the folder cannot write its release, and an edit waits for that', async () => {
    const twice = stringify(helmRelease());
    const site = await installed({ files: { 'live/web.yaml': twice, 'live/again.yaml': twice } });
    expect((await site.branch.targetProgress())?.setAside ?? {}).toEqual({});
    await site.branch.journal([site.write(ALICE, deployment({ tag: '2.0' }))]);
    await site.branch.ring();
    const { setAside } = await site.branch.targetProgress();
    expect([site.log, Object.values(setAside)]).toEqual([[], [expect.stringContaining('again.yaml')]]);
  });

  it('waits, by name, while the cluster cannot tell whose it is', async () => {
    const site = await ReleaseBranch.open({ files: {}, resources: BOTH });
    const { remotes } = site.branch.services;
    const { cluster } = remotes;
    remotes.cluster = () => Promise.reject(new KubeError('Unreachable', 'down'));
    site.write(ALICE, helmRelease());
    await site.branch.journal([site.write(HELM, deployment())]);
    await site.branch.ring();
    expect(Object.values((await site.branch.targetProgress()).setAside)).toEqual([expect.stringContaining('down')]);
    remotes.cluster = cluster;
    await site.branch.settle();
    expect([site.log, (await site.branch.targetProgress()).setAside]).toEqual([[], {}]);
  });

  it('gets none if its application is only in the folder, in whichever namespace Argo CD runs', async () => {
    const source = { repoURL: 'https://charts.invalid', chart: 'web', targetRevision: '1.0.0' };
    const application = manifest('Application', 'app', { spec: { source } }, { namespace: 'gitops' });
    const site = await ReleaseBranch.open({ files: { 'live/app.yaml': stringify(application) } });
    const marks = { annotations: { 'argocd.argoproj.io/tracking-id': 'app:apps/Deployment:shop/web' } };
    await site.deliver(site.write(ARGO, deployment({}, marks)));
    expect([site.log, (await site.branch.ledger())[0].release.renders]).toEqual([[], true]);
  });

  it('has a credential withheld if the target asks for that', async () => {
    const site = await installed({ target: { onCredentials: 'Withhold' } });
    const env = [{ name: 'DATABASE_URL', value: 'postgres://shop:s3cr3tPassw0rd@db/shop' }];
    await site.deliver(site.write(ALICE, deployment({ env })));
    expect([site.log, await site.notices()]).toEqual([
      [],
      [expect.stringMatching(/^Credentials: alice's .*DATABASE_URL/)],
    ]);
  });
});

describe('an object whose release is not in the folder', () => {
  const files = { 'live/README.md': '' };

  it('is mirrored like any other without a claim', async () => {
    const site = await installed({ files });
    await site.deliver(site.write(ALICE, deployment({ tag: '2.0' })));
    expect(site.log).toEqual([`${HELM.user}: Create Deployment shop/web`, `alice: ${IMAGE}`]);
    expect(site.paths).toContain(COPY);
  });

  it('is left to its release under a claim', async () => {
    const site = await installed({ files, ...CLAIMED });
    await site.deliver(site.write(ALICE, deployment({ tag: '2.0' })));
    expect([site.log, await site.notices()]).toEqual([
      [],
      [expect.stringMatching(/^OtherApplier: .*HelmRelease shop\/web/)],
    ]);
  });

  it("is still committed from its event while an application's cluster is down", async () => {
    const site = await ReleaseBranch.open({ files });
    const marks = { annotations: { 'argocd.argoproj.io/tracking-id': 'shop_app:apps/Deployment:shop/web' } };
    await site.deliver(site.write(ARGO, deployment({}, marks)));
    site.branch.services.remotes.cluster = () => Promise.reject(new KubeError('Unreachable', 'down'));
    await site.deliver(site.write(ALICE, deployment({ tag: '2.0' }, marks)));
    expect(site.log.at(-1)).toBe(`alice: ${IMAGE}`);
  });
});

describe("a file that copies a chart's output", () => {
  async function copied(target = {}) {
    const site = await installed({ files: { 'live/README.md': '' }, target });
    await site.storeAsBefore(deployment());
    site.push('live/web.yaml', helmRelease());
    return site;
  }

  it('is named in status with the way to remove it, and stays removed', async () => {
    const site = await copied();
    await site.review();
    const progress = await site.branch.targetProgress();
    const target = { spec: { prune: { mode: {} } } };
    expect(progressStatus(target, progress).chartCopies).toEqual([COPY]);
    expect(progressWarnings(target, progress).join()).toMatch(/such as live\/shop.*git rm.*prune: disabled/);

    site.push(COPY, null);
    expect(await site.review()).not.toHaveProperty('copies');
    await site.deliver(site.write(HELM, deployment({ tag: '1.2' })));
    expect(site.paths).toEqual(['live/README.md', 'live/web.yaml']);
  });

  it('is not repaired if it was removed before any review', async () => {
    const site = await copied();
    site.push(COPY, null);
    await site.review();
    expect(site.paths).toEqual(['live/README.md', 'live/web.yaml']);
  });

  it('is not removed for the user, by a delete or by pruning', async () => {
    const site = await copied({ prune: { mode: 'Always', gracePeriod: '0s' } });
    await site.deliver(site.delete(ALICE, deployment()));
    for (let cycles = 0; cycles < 2; cycles++) await site.review();
    expect([site.paths, (await site.review()).copies.paths]).toEqual([expect.arrayContaining([COPY]), [COPY]]);
  });

  it('is not restored after a rewind', async () => {
    const site = await copied();
    const { repository } = site.branch;
    await site.branch.ring(1000, site.branch.now);
    repository.refs.set('refs/heads/main', repository.log().at(-1).oid);
    site.push('live/web.yaml', helmRelease());
    await site.branch.ring(1000, site.branch.now);
    expect([site.branch.events.length, site.paths]).toEqual([1, ['live/README.md', 'live/web.yaml']]);
  });
});

describe.skipIf(lacks('helm'))('a hot-fix', () => {
  const tagOf = (site) => site.document().spec.values.image.tag;

  it("is its author's commit to the release, and the upgrade that follows makes none", async () => {
    const site = await installed({ resources: BOTH });
    const applied = (tag) => helmRelease({ image: { tag } }, { labels: { 'kustomize.toolkit.fluxcd.io/name': 'app' } });
    await site.deliver(site.write(FLUX, applied('1.1')));
    await site.deliver(site.write(ALICE, deployment({ tag: '1.10' })));
    expect(site.branch.files['live/web.yaml']).toBe(personsFile(helmRelease({ image: { tag: '1.10' } })));
    const [{ message }] = site.branch.repository.log();
    expect(message).toContain('- Written to HelmRelease shop/web: the value image.tag\n');
    expect(message).toContain('Backflow-Evidence: audit\n');
    expect(message).toContain('Backflow-Rendered: Deployment shop/web from HelmRelease shop/web\n');

    // Flux applies the first commit only after the second.
    await site.deliver(bodiless(site.write(BOB, deployment({ tag: '1.11' }))));
    expect(site.branch.repository.log()[0].message).toContain('Backflow-Evidence: read-back\n');
    for (const tag of ['1.10', '1.11'])
      await site.deliver(site.write(FLUX, applied(tag)), site.write(HELM, deployment({ tag })));
    expect([site.log, tagOf(site), site.paths]).toEqual([
      [`alice: ${IMAGE}`, `bob: ${IMAGE}`],
      '1.11',
      ['live/web.yaml'],
    ]);

    // Where Flux applies another repository, the folder goes on following it.
    await site.deliver(site.write(FLUX, applied('3.0')));
    expect(tagOf(site)).toBe('3.0');
  });

  it('asks a claim for an apply, and is not taken for what the applier sets', async () => {
    const transforms = [{ match: { kind: 'Deployment' }, fields: ['/spec/template'] }];
    const site = await installed({ ...CLAIMED, binding: { ...CLAIMED.binding, transforms } });
    await site.deliver(site.write(ALICE, deployment({ tag: '2.0' })));
    expect([tagOf(site), Object.keys((await site.branch.targetProgress()).claim.wanted)]).toEqual(['2.0', ['Values']]);
  });

  it.each([
    ['its event', (change) => change, 'alice: Scale Deployment shop/web to 1'],
    [
      'a read-back',
      ({ object, request }) => ({ op: 'write', object, request }),
      'alice: Update Deployment shop/web: spec.replicas',
    ],
  ])('sets the count of a scale from %s, even to the default', async (_what, shape, subject) => {
    const site = await installed();
    await site.deliver(shape(site.scale(ALICE, 1)));
    expect([site.log, site.document().spec.values.replicaCount]).toEqual([[subject], 1]);
  });

  it('is told from an upgrade that the same read shows', async () => {
    const site = await installed();
    const upgrade = bodiless(site.write(HELM, deployment({ replicas: 5 })));
    await site.deliver(upgrade, bodiless(site.write(ALICE, deployment({ replicas: 5, tag: '2.0' }))));
    expect([site.log, site.document().spec.values]).toEqual([[`alice: ${IMAGE}`], { image: { tag: '2.0' } }]);
  });

  it('is found by its field manager in an object that was never seen', async () => {
    const site = await ReleaseBranch.open();
    site.write(HELM, deployment({ tag: '0.9' }));
    await site.deliver(site.write(ALICE, deployment({ tag: '0.9', replicas: 1 })));
    expect(site.document().spec).toEqual(helmRelease({ image: { tag: '1.1' }, replicaCount: 1 }).spec);
  });

  it('outlasts a live release with the old values, a change of that, and a rewind', async () => {
    const site = await installed({ resources: BOTH });
    await site.deliver(site.write(BOB, helmRelease()));
    await site.storeAsBefore(helmRelease());
    await site.deliver(site.found(site.write(ALICE, deployment({ tag: '2.0' }))));
    expect([(await site.review()).ahead, tagOf(site)]).toEqual([1, '2.0']);

    const { repository } = site.branch;
    repository.refs.set('refs/heads/main', repository.log()[1].oid);
    await site.branch.ring(1000, site.branch.now);
    expect([site.log, tagOf(site)]).toEqual([['Unknown: Restore HelmRelease shop/web to match shop/prod'], '2.0']);

    await site.deliver(site.write(BOB, helmRelease({ image: { tag: '1.1' }, replicaCount: 3 })));
    expect(site.document().spec.values).toEqual({ image: { tag: '2.0' }, replicaCount: 3 });
  });

  it('outlasts an edit of the release in the same round', async () => {
    const site = await installed({ resources: BOTH });
    await site.deliver(site.write(BOB, helmRelease()));
    const fix = site.write(ALICE, deployment({ tag: '2.0' }));
    await site.deliver(fix, site.write(BOB, helmRelease({ image: { tag: '1.1' }, replicaCount: 3 })));
    expect(site.document().spec.values).toEqual({ image: { tag: '2.0' }, replicaCount: 3 });
  });

  it.each([
    ['its event', (change) => change],
    ['a read-back', bodiless],
  ])('from %s waits out a failure of the renderer, and an upgrade that undoes it meanwhile', async (_what, shape) => {
    const site = await installed({ ...CLAIMED, target: { ...CLAIMED.target, onRefusal: 'Reapply' } });
    const { branch } = site;
    const { renderer } = branch.services;
    branch.services.renderer = {
      ...renderer,
      helm: () => Promise.reject(new Problem('RenderFailed', 'out of memory')),
    };
    const edit = site.write(ALICE, deployment({ tag: '2.0' }));
    await branch.journal([shape(edit)]);
    for (const wait of [0, 5000]) await branch.ring(wait);
    expect((await branch.targetProgress()).setAside).toEqual({
      [objectKey(edit.object)]: expect.stringContaining('out of memory'),
    });

    branch.services.renderer = renderer;
    await site.deliver(shape(site.write(HELM, deployment())));
    expect([site.log, tagOf(site), (await branch.targetProgress()).setAside]).toEqual([[`alice: ${IMAGE}`], '2.0', {}]);
  });

  it('goes in the next round if this one has no time left', async () => {
    const site = await installed();
    const { branch } = site;
    const checkout = branch.repository.checkout.bind(branch.repository);
    branch.repository.checkout = (tip) => {
      branch.now += 61_000;
      branch.repository.checkout = checkout;
      return checkout(tip);
    };
    const reasons = [];
    branch.services.telemetry.warn = (message) => reasons.push(message);
    await site.deliver(site.write(ALICE, deployment({ tag: '2.0' })));
    expect([reasons, tagOf(site)]).toEqual([['Set changes aside'], '2.0']);
  });
});

describe.skipIf(lacks('helm'))('a hot-fix under Argo CD', () => {
  const marks = (name = 'web', kind = 'apps/Deployment') => ({
    annotations: { 'argocd.argoproj.io/tracking-id': `shop_app:${kind}:shop/${name}` },
  });
  const git = { repoURL: REPOSITORY, targetRevision: 'main' };
  const chart = { ...git, path: 'chart', helm: { valueFiles: ['$git/live/values.yaml'] } };
  const files = { 'live/values.yaml': stringify({ image: { tag: '1.1' } }) };

  /** The application is in another cluster, so only the claim tells of it. */
  function claimed(sources, more = {}) {
    const application = manifest('Application', 'app', { spec: { sources, destination: { namespace: 'shop' } } });
    return ReleaseBranch.open({
      files: { ...files, ...more },
      resources: ['deployments', 'configmaps'],
      target: { applierClaimRef: { kind: 'ArgoCDClaim', name: 'claim' }, onRefusal: 'Reapply' },
      binding: { applier: { kind: 'ArgoCD', namespace: 'shop', name: 'app' }, application },
    });
  }

  it('that no value gives is refused by name, and holds up no later one', async () => {
    const site = await claimed([chart, { ...git, ref: 'git' }]);
    await site.deliver(site.write(ARGO, deployment({}, marks())));
    const env = [{ name: 'DEBUG', value: 'on' }];
    await site.deliver(
      site.write(BOB, deployment({ env }, marks())),
      site.write(ALICE, deployment({ env, tag: '2.0' }, marks())),
    );
    expect(await site.notices()).toEqual([expect.stringMatching(/^NoHelmValue: bob's update .*env/)]);
    expect([site.log, site.document('live/values.yaml')]).toEqual([[`alice: ${IMAGE}`], { image: { tag: '2.0' } }]);
    expect(Object.keys((await site.branch.targetProgress()).claim.wanted).sort()).toEqual(['Refusal', 'Values']);
  });

  it("leaves the same application's plain objects their files", async () => {
    const settings = (size) => manifest('ConfigMap', 'settings', { data: { size } }, marks('settings', '/ConfigMap'));
    const plain = { 'live/settings.yaml': stringify(manifest('ConfigMap', 'settings', { data: { size: 'small' } })) };
    const site = await claimed([chart, { ...git, ref: 'git', path: 'live' }], plain);
    await site.deliver(site.write(ARGO, settings('small')), site.write(ARGO, deployment({}, marks())));
    await site.deliver(site.write(ALICE, settings('large')), site.write(BOB, deployment({ tag: '2.0' }, marks())));
    expect([site.document('live/settings.yaml').data, site.document('live/values.yaml')]).toEqual([
      { size: 'large' },
      { image: { tag: '2.0' } },
    ]);
    expect(await site.review()).not.toHaveProperty('copies');
  });

  it('gives no file to an object from a source outside the folder', async () => {
    const site = await claimed([
      { ...chart, helm: {} },
      { ...git, path: 'live' },
    ]);
    await site.deliver(site.write(ARGO, deployment({}, marks())));
    await site.deliver(site.write(ALICE, deployment({ tag: '2.0' }, marks())));
    expect([site.log, await site.notices()]).toEqual([
      [],
      [expect.stringMatching(/^OtherApplier: alice's .*Application shop\/app/)],
    ]);
  });
});
