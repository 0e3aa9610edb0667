import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import * as z from 'zod';
import { emitYaml } from '#core/manifest/yaml';
import type { Files } from '../support/git-repository.ts';
import { startGitea } from '../support/gitea.ts';
import { imagePolicyCrd, installImagePolicies, setPolicy } from '../support/image-policies.ts';
import {
  configMap,
  deployment,
  eventually,
  type MirrorOptions,
  record,
  SERVERS,
  secret,
  startInstallation,
  type TestInstallation,
} from '../support/installation.ts';
import { lacks } from '../support/programs.ts';
import { sshKeyPair } from '../support/ssh-keys.ts';

const REFS = { gitBranchRef: { name: 'main' }, kubeProviderRef: { name: 'prod' } };
const marker = (setter: string) => `# {"$imagepolicy": "${setter}"}`;
const app = (namespace: string, tag: string) =>
  `kind: App\nimage: example.com/web:${tag} ${marker(`${namespace}:web`)}\n`;

describe.skipIf(lacks(...SERVERS, 'ssh-keygen'))('an image automation', () => {
  let world: TestInstallation;
  beforeAll(async () => {
    world = await startInstallation({ schedule: false });
    await installImagePolicies(world.api);
  });
  afterAll(() => world?.stop());

  const release = (namespace: string, tag: string) =>
    setPolicy(world.api, { namespace, name: 'web' }, { latestRef: { name: 'example.com/web', tag } });

  /** What the bus was told about a namespace's automations. */
  const news = (namespace: string) =>
    world.cloud.events
      .map(({ detail }) => detail as Record<string, string>)
      .filter((detail) => detail.kind === 'ImageUpdateAutomation' && detail.namespace === namespace);

  async function automate(namespace: string, spec: object = {}, name = 'images') {
    await world.apply(record('ImageUpdateAutomation', namespace, name, { ...REFS, interval: '1h', ...spec }));
    return world.handle('ImageUpdateAutomation', namespace, name);
  }

  /** Providers and a branch with no target, a repository at 1.0 and a policy at 2.0. */
  async function source(namespace: string, { git = {}, files = {} as Files, provider = {} } = {}) {
    const repo = await world.git.createRepository(namespace, { 'apps/web.yaml': app(namespace, '1.0'), ...files });
    await world.api.request('admin', 'POST', '/api/v1/namespaces', { metadata: { name: namespace } });
    await release(namespace, '2.0');
    await world.apply(
      secret(namespace, 'prod', { kubeconfig: world.api.kubeconfig('backflow') }),
      secret(namespace, 'audit', { token: 'audit-token' }),
      record('KubeProvider', namespace, 'prod', {
        secretRef: { name: 'prod' },
        audit: { secretRef: { name: 'audit' } },
        ...provider,
      }),
      record('GitProvider', namespace, 'repo', {
        url: repo.url,
        allowedBranches: ['main', 'auto*'],
        push: { minInterval: '0s' },
        ...git,
      }),
      record('GitBranch', namespace, 'main', { gitProviderRef: { name: 'repo' }, branch: 'main' }),
    );
    await world.handle('GitBranch', namespace, 'main').ready();
    const tagOn = async (revision = 'main') =>
      /web:(\S+) #/.exec((await repo.read('apps/web.yaml', revision)) ?? '')?.[1];
    return { repo, tagOn };
  }

  async function mirrored(namespace: string, options: MirrorOptions) {
    const before = async () => {
      await world.api.request('admin', 'POST', `/apis/apps/v1/namespaces/${namespace}/deployments`, deployment('web'));
      await release(namespace, '2.0');
    };
    return world.mirror(namespace, { before, ...options });
  }

  it.concurrent('commits a signed update with its message, reports it, and then reads only refs', async () => {
    const key = await sshKeyPair();
    await world.apply(secret('plain', 'signing', { identity: key.privateKey }));
    const { repo, tagOn } = await source('plain', {
      git: { commit: { signing: { secretRef: { name: 'signing' } } } },
      files: {
        'apps/other.yaml': `tag: 1 ${marker('plain:other:tag')}\n`,
        'apps/broken.yaml': `${app('plain', '1.0')}x: [\n`,
        'elsewhere/web.yaml': app('plain', '1.0'),
      },
    });
    await setPolicy(world.api, { namespace: 'plain', name: 'new' }, {});
    await setPolicy(
      world.api,
      { namespace: 'plain', name: 'other', labels: { manual: 'yes' } },
      { latestRef: { name: 'a', tag: '9' } },
    );
    const commit = {
      author: { name: 'Image bot', email: 'bot@example.com' },
      messageTemplate:
        '{{ .AutomationObject }} in {{ .Values.stage }}\n\n{{ range .Updated.Images }}{{ println . }}{{ end }}',
      messageTemplateValues: { stage: 'prod' },
    };
    const automation = await automate('plain', {
      update: { path: './apps' },
      policySelector: '!manual',
      git: { commit },
    });
    await automation.ready();

    const [pushed, ...earlier] = await repo.log();
    expect(earlier).toHaveLength(1);
    expect(pushed).toMatchObject({
      author: commit.author,
      message: 'plain/images in prod\n\nexample.com/web:2.0\n',
      files: ['apps/web.yaml'],
    });
    expect(await repo.read('apps/web.yaml')).toBe(app('plain', '2.0'));
    expect(await repo.git('cat-file', 'commit', 'main')).toContain('gpgsig -----BEGIN SSH SIGNATURE-----');
    const status = await automation.status();
    expect(status.observedPolicies).toEqual({ web: { name: 'example.com/web', tag: '2.0' } });
    expect(status).toMatchObject({
      observedSourceRevision: `main@sha1:${pushed.oid}`,
      lastPushCommit: pushed.oid,
      lastPushTime: expect.stringMatching(/Z$/),
      lastAutomationRunTime: expect.stringMatching(/Z$/),
      skippedPolicies: ['new'],
      unresolvedMarkers: [expect.stringContaining('apps/other.yaml:1: plain:other:tag names no policy')],
      skippedFiles: [expect.stringContaining('apps/broken.yaml:')],
      warnings: expect.arrayContaining([expect.stringContaining('.Updated, which is deprecated')]),
    });
    await automation.condition('Ready', { status: 'True', reason: 'Succeeded' });

    const seen = repo.requests.length;
    expect((await automation.reconcile()).lastHandledReconcileAt).toBeDefined();
    const quiet = repo.requests.slice(seen).filter(({ method }) => method === 'POST');
    expect(quiet.length).toBeGreaterThan(0);
    for (const { body } of quiet) expect(body.toString()).toContain('command=ls-refs');
    expect(news('plain')).toMatchObject([
      { reason: 'Pushed', message: `Pushed commit ${pushed.oid.slice(0, 7)} to refs/heads/main\n${pushed.message}` },
      { transition: 'Ready' },
      { reason: 'UpToDate', severity: 'info' },
    ]);
    await automation.reconcile();
    expect(news('plain')).toHaveLength(3);

    await automation.edit({ suspend: true });
    await release('plain', '3.0');
    await automation.reconcile();
    await automation.condition('Ready', { reason: 'Suspended' });
    expect(await tagOn()).toBe('2.0');
    await automation.edit({ suspend: false });
    await automation.ready();
    expect(await tagOn()).toBe('3.0');
  });

  it.concurrent('says once that it is up to date after a failure', async () => {
    await source('mended');
    await release('mended', '1.0');
    const automation = await automate('mended', { git: { commit: { messageTemplate: '{{ end }}' } } });
    await automation.condition('Ready', { reason: 'TemplateInvalid' });
    await automation.edit({ git: null });
    for (let check = 0; check < 3; check++) await automation.reconcile();
    const told = news('mended').map(({ transition, reason }) => transition ?? reason);
    expect(told.sort()).toEqual(['Failed', 'Recovered', 'UpToDate']);
  });

  it.concurrent('runs on its interval, and makes one commit through a lost race and a lost reply', async () => {
    const { repo, tagOn } = await source('faults');
    repo.beforeNextPush(async () => {
      await repo.commit({ 'README.md': 'first\n' });
      repo.cutNextPushReply();
    });
    const automation = await automate('faults', { interval: '2s' });
    await eventually(async () => expect((await automation.status()).lastPushCommit).toBeDefined());
    const log = await repo.log();
    expect(log.map(({ subject }) => subject)).toEqual([
      'Update from image update automation',
      'Edit by hand',
      'First commit',
    ]);
    expect((await automation.status()).lastPushCommit).toBe(log[0].oid);
    expect(repo.pushes).toBe(2);
    expect(news('faults').filter(({ reason }) => reason === 'Pushed')).toHaveLength(1);

    await release('faults', '3.0');
    await eventually(async () => expect(await tagOn()).toBe('3.0'));
    await automation.delete();
  });

  it.concurrent('keeps a side branch on top of the source, also after it was merged and deleted', async () => {
    const { repo, tagOn } = await source('side');
    const automation = await automate('side', { git: { push: { branch: 'auto' } } });
    const expectOneAhead = async (tag: string) => {
      const status = await automation.reconcile();
      const [top] = await repo.log('auto');
      expect([await tagOn('auto'), top.parents]).toEqual([tag, [await repo.tip()]]);
      expect(status).toMatchObject({ lastPushCommit: top.oid, observedSourceRevision: `main@sha1:${top.parents[0]}` });
    };
    await automation.ready();
    await expectOneAhead('2.0');
    expect([repo.pushes, await tagOn()]).toEqual([1, '1.0']);
    await release('side', '3.0');
    await expectOneAhead('3.0');
    await repo.commit({ 'README.md': 'moved\n' });
    await expectOneAhead('3.0');
    await repo.forcePush('auto');
    await repo.deleteBranch('auto');
    await automation.reconcile();
    expect(await repo.tip('auto')).toBeUndefined();
    await release('side', '4.0');
    await expectOneAhead('4.0');
    await repo.deleteBranch('auto');
    await expectOneAhead('4.0');

    const theirs = await repo.commit({ 'fix.txt': 'by a reviewer\n' }, { branch: 'auto' });
    await automation.edit({ git: { push: { branch: 'auto', force: false } } });
    await release('side', '5.0');
    await automation.reconcile();
    expect([await tagOn('auto'), (await repo.log('auto'))[0].parents]).toEqual(['5.0', [theirs]]);
    await repo.fsck();
  });

  it.concurrent('pushes to a branch and a refspec at once, with options', async () => {
    const { repo, tagOn } = await source('options');
    await repo.git('config', 'receive.advertisePushOptions', 'true');
    await repo.hook(
      'pre-receive',
      'git config test.push "$(cut -d" " -f3 | xargs) $GIT_PUSH_OPTION_0 $GIT_PUSH_OPTION_1"',
    );
    const options = { 'merge_request.create': '', title: 'New images' };
    const automation = await automate('options', {
      git: { push: { branch: 'auto', refspec: 'refs/heads/auto:refs/for/main', options } },
    });
    await automation.ready();
    const [first, second, ...words] = (await repo.git('config', 'test.push')).split(' ');
    expect([first, second]).toEqual(['refs/heads/auto', 'refs/for/main']);
    expect(words.join(' ')).toBe('merge_request.create title=New images');
    await release('options', '3.0');
    await automation.reconcile();
    await automation.reconcile();
    expect([repo.pushes, await tagOn(), await tagOn('auto'), await tagOn('refs/for/main')]).toEqual([
      2,
      '1.0',
      '3.0',
      '3.0',
    ]);

    // A review's ref cannot be read back, so the same commit is offered again.
    repo.cutNextPushReply();
    await automation.edit({ git: { push: { refspec: 'HEAD:refs/for/auto' } } });
    const proposed = await eventually(() => repo.git('rev-parse', '--verify', 'refs/for/auto'));
    await eventually(async () => expect((await automation.status()).lastPushCommit).toBe(proposed));
    expect([repo.pushes, await tagOn()]).toEqual([3, '1.0']);
  });

  it.skipIf(lacks('gitea')).concurrent(
    'opens one pull request on Gitea, and updates it',
    async ({ onTestFinished }) => {
      const gitea = await startGitea();
      onTestFinished(gitea.stop);
      const hosted = await gitea.createRepository('apps');
      await hosted.addFile('web.yaml', app('review', '1.0'));
      await world.apply(secret('review', 'git', hosted.secret));
      await source('review', { git: { url: hosted.url, secretRef: { name: 'git' } } });
      const push = {
        refspec: 'HEAD:refs/for/main',
        options: { topic: 'images', title: 'New images', 'force-push': 'true' },
      };
      const automation = await automate('review', { git: { push } });
      await automation.ready();
      await release('review', '3.0');
      const { lastPushCommit } = await automation.reconcile();
      expect(await automation.reconcile()).toMatchObject({ lastPushCommit });
      expect(await gitea.api('GET', '/repos/owner/apps/pulls')).toMatchObject([{ title: 'New images' }]);
      expect(await hosted.bare.read('web.yaml', 'refs/pull/1/head')).toBe(app('review', '3.0'));
      expect(await hosted.bare.read('web.yaml')).toBe(app('review', '1.0'));

      await automation.edit({ git: { push: { ...push, branch: 'auto' } } });
      await release('review', '4.0');
      await automation.reconcile();
      for (const ref of ['auto', 'refs/pull/1/head'])
        expect(await hosted.bare.read('web.yaml', ref)).toBe(app('review', '4.0'));

      await hosted.protect();
      await automation.edit({
        git: { push: { branch: 'auto-next', pullRequest: { type: 'gitea', labels: ['absent'] } } },
      });
      const url = `${gitea.origin}/owner/apps/pulls/2`;
      expect(await automation.reconcile()).toMatchObject({
        pullRequest: { url, state: 'open' },
        warnings: [expect.stringContaining('labels absent')],
      });
      await hosted.merge(2, 'squash');
      expect((await automation.reconcile()).pullRequest).toEqual({ number: 2, url, state: 'merged' });
      expect(await hosted.bare.read('web.yaml')).toBe(app('review', '4.0'));
    },
  );

  it.concurrent("runs on a policy's audit event and on a push that the mirror finds, at the repository's pace", async () => {
    const git = { push: { commitWindow: '0s', minInterval: '1s' } };
    const mirror = await mirrored('events', { files: { 'web.yaml': app('events', '1.0') }, git });
    const expectTag = (path: string, tag: string) =>
      eventually(async () => expect(await mirror.repo.read(path)).toBe(app('events', tag)));
    const automation = await automate('events');
    // Once its only timer is far off, nothing but the trigger can start a run.
    const timer = { pk: `timer#${automation.key}`, sk: 'reconcile', schema: z.number() };
    const asleep = () =>
      eventually(async () => expect(await world.state.get(timer)).toBeGreaterThan(Date.now() + 600_000));
    await automation.ready();
    await asleep();
    await mirror.deliver(await world.api.eventOf(await release('events', '3.0')));
    await expectTag('web.yaml', '3.0');
    await asleep();
    await mirror.repo.commit({ 'new.yaml': app('events', '1.0') });
    await mirror.deliver(await mirror.send('alice', 'POST', 'configmaps', configMap('a')));
    await expectTag('new.yaml', '3.0');
  });

  it.concurrent('reaches only what it was granted', async () => {
    const accessFrom = { names: ['guest'] };
    const files = { 'guest/web.yaml': app('guest', '1.0'), 'apps/guest.yaml': app('guest', '1.0') };
    const { repo } = await source('owner', { git: { accessFrom }, provider: { accessFrom }, files });
    await world.api.request('admin', 'POST', '/api/v1/namespaces', { metadata: { name: 'guest' } });
    await release('guest', '2.0');
    await repo.commit({ 'apps/theirs.txt': 'x\n' }, { branch: 'auto-theirs', parent: await repo.tip() });
    await world.apply(record('GitBranch', 'owner', 'held', { gitProviderRef: { name: 'repo' }, branch: 'auto-held' }));
    await world.handle('GitBranch', 'owner', 'held').ready();
    const granted = {
      gitBranchRef: { name: 'main', namespace: 'owner' },
      kubeProviderRef: { name: 'prod', namespace: 'owner' },
      update: { path: 'guest' },
    };
    const refusals: [object, string][] = [
      [{ update: { path: '.' } }, 'NamespaceNotAuthorized'],
      [{ policyNamespace: 'owner' }, 'NamespaceNotAuthorized'],
      [
        { git: { push: { branch: 'auto', pullRequest: { type: 'gitea', autoMerge: true } } } },
        'NamespaceNotAuthorized',
      ],
      [{ git: { push: { branch: 'main', pullRequest: { type: 'gitea' } } } }, 'BranchConflict'],
      [{ git: { push: { branch: 'release' } } }, 'BranchNotAllowed'],
      [{ git: { push: { refspec: 'HEAD:refs/for/release' } } }, 'BranchNotAllowed'],
      [{ git: { push: { branch: 'auto-held' } } }, 'BranchConflict'],
      [{ git: { push: { branch: 'auto-theirs' } } }, 'NotFastForward'],
    ];
    await Promise.all(
      refusals.map(async ([spec, reason], index) => {
        const refused = await automate('guest', { ...granted, ...spec }, `refused-${index}`);
        await refused.condition('Stalled', { status: 'True', reason });
      }),
    );
    expect(repo.pushes).toBe(0);
    await (await automate('guest', granted)).ready();
    expect((await repo.log())[0].files).toEqual(['guest/web.yaml']);
  });

  it.concurrent('shares a branch with the mirror, which neither undoes an update nor stops at its faults', async () => {
    const marked = emitYaml(deployment('web', {}, { namespace: 'race' })).replace(
      'web:1.0',
      `web:1.0 ${marker('race:web')}`,
    );
    const path = 'live/race/apps/deployments/web.yaml';
    const mirror = await mirrored('race', { files: { [path]: marked }, git: { allowedBranches: ['main', 'auto'] } });
    const { repo } = mirror;
    await repo.protect('auto');
    const [unparsable, unrenderable, refused] = await Promise.all([
      automate('race', { git: { commit: { messageTemplate: 'Update\n{{ if }}' } } }, 'unparsable'),
      automate('race', { git: { commit: { messageTemplate: '\n\n{{ .Nope }}' } } }, 'unrenderable'),
      automate('race', { git: { push: { branch: 'auto' } } }, 'refused'),
    ]);
    await unparsable.condition('Stalled', { reason: 'TemplateInvalid', message: expect.stringContaining('line 2') });
    await unrenderable.condition('Stalled', { reason: 'TemplateInvalid', message: expect.stringContaining('line 3') });
    await refused.condition('Stalled', { reason: 'BranchProtected' });
    await mirror.branch.condition('Writable', { status: 'True' });

    const names = ['a', 'b', 'c', 'd'];
    const events = await Promise.all(names.map((name) => mirror.send('alice', 'POST', 'configmaps', configMap(name))));
    const [automation] = await Promise.all([automate('race'), ...events.map((event) => mirror.deliver(event))]);
    await automation.ready();
    await mirror.drained();
    await mirror.target.reconcile();
    const updated = marked.replace('web:1.0', 'web:2.0');
    expect(await repo.read(path)).toBe(updated);
    const log = await repo.log();
    expect(log.filter(({ author }) => author.name === 'alice')).toHaveLength(names.length);
    expect(log.filter(({ subject }) => subject.includes('image update'))).toHaveLength(1);

    await automation.edit({ suspend: true });
    await automation.ready();
    await mirror.publish(await mirror.send('alice', 'PATCH', 'deployments/web', { spec: { replicas: 5 } }));
    await mirror.target.reconcile();
    expect(await repo.read(path)).toBe(updated.replace('replicas: 2', 'replicas: 5'));
  });

  it.concurrent('is not undone when it reaches an object through kustomize', async () => {
    const kustomization = (tag: string) =>
      `namespace: built\nresources: [../base]\nimages:\n- name: example.com/web\n  newTag: "${tag}" ${marker('built:web:tag')}\n`;
    const files = {
      'base/kustomization.yaml': 'resources: [web.yaml]\n',
      'base/web.yaml': emitYaml(deployment('web')),
      'live/kustomization.yaml': kustomization('1.0'),
    };
    const mirror = await mirrored('built', { files });
    const automation = await automate('built');
    await automation.ready();
    await automation.edit({ suspend: true });
    const { lastPushCommit } = await automation.status();
    await mirror.target.reconcile();
    await mirror.target.reconcile();
    expect(await mirror.repo.read('live/kustomization.yaml')).toBe(kustomization('2.0'));
    expect(await mirror.repo.tip()).toBe(lastPushCommit);
  });

  it('reads the older latestImage from a cluster that serves only v1beta2', async () => {
    const { repo } = await source('older');
    await world.api.kubectl('admin', ['delete', 'crd', imagePolicyCrd().metadata.name]);
    const automation = await automate('older');
    await automation.condition('Stalled', {
      reason: 'TypeNotFound',
      message: expect.stringContaining('image-reflector-controller'),
    });
    await installImagePolicies(world.api, imagePolicyCrd('v1beta2'));
    await setPolicy(
      world.api,
      { namespace: 'older', name: 'web', version: 'v1beta2' },
      { latestImage: 'example.com/web:2.5' },
    );
    await automation.reconcile();
    expect(await repo.read('apps/web.yaml')).toBe(app('older', '2.5'));
  });
});
