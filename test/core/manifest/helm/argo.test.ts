import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { holdsRelease } from '#core/manifest/helm';
import { lacks } from '../../../support/programs.ts';
import { ARGO, application, container, image, repository, URL, workload } from './releases.ts';

const FILE = 'apps/web.yaml';
const ref = ARGO;
const replicas = (count: number) => workload('web', { replicas: count });

const SEVERAL = `apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: web, namespace: argocd}
spec:
  destination: {namespace: shop}
  sources:
    - repoURL: ${URL}
      path: charts/shop
      helm:
        ignoreMissingValueFiles: true
        valueFiles: [$git/common.yaml, $git/apps/$ARGOCD_APP_NAME/*.yaml, $git/apps/missing.yaml]
    - {repoURL: "${URL}", ref: git}
`;

describe.skipIf(lacks('helm'))('a hot-fix under an Application', () => {
  it.each([
    ['valuesObject', '      values: "replicaCount: 9"\n      valuesObject:\n        replicaCount: 2 # busy\n'],
    ['values', '      values: |\n        # Busy.\n        replicaCount: 2\n'],
    [
      'parameters',
      '      valuesObject: {replicaCount: 9}\n      parameters:\n        - {name: replicaCount, value: "2"}\n',
    ],
  ])('goes to %s, where the value is set', async (_, helm) => {
    const repo = repository({ [FILE]: application(helm) }, { ref });
    await repo.edit(replicas(2), replicas(3));
    expect(repo.tree.text(FILE)).toBe(application(helm.replace('2', '3')));
  });

  it("keeps a parameter's text from becoming a number, in the file that overrides the source", async () => {
    const file = 'charts/shop/.argocd-source-web.yaml';
    const files = { [file]: 'helm:\n  parameters:\n  - {name: image.tag, value: "1.8"}\n' };
    const repo = repository(files, { ref, path: 'charts/shop', live: [application()] });
    await repo.edit(image('1.8'), image('2'));
    expect(parse(repo.tree.text(file) ?? '').helm.parameters).toEqual([
      { name: 'image.tag', value: '2', forceString: true },
    ]);
  });

  it("goes to the folder's values file when the Application is only in the cluster", async () => {
    const files = { 'common.yaml': 'replicaCount: 2\n', 'apps/web/prod.yaml': '\ufeff# Nothing yet.\r\n' };
    const repo = repository(files, { ref, live: [SEVERAL] });
    expect(await repo.holds()).toBe(true);
    expect(await repo.edit(replicas(2), replicas(3))).toMatchObject({ files: ['apps/web/prod.yaml'], documents: [] });
    expect(repo.tree.text('apps/web/prod.yaml')).toBe('\ufeff# Nothing yet.\r\nreplicaCount: 3\r\n');
    expect(repo.tree.text('common.yaml')).toBe(files['common.yaml']);
  });

  it("goes to the chart's own values when the folder is the chart", async () => {
    const repo = repository({}, { ref, path: 'charts/shop', live: [application()] });
    const before = repo.tree.text('charts/shop/values.yaml') ?? '';
    const limited = (limits: object) => container({ resources: { limits } }, 'web-worker');
    await repo.edit(limited({ cpu: '1', memory: '128Mi' }), limited({ memory: '1Gi' }));
    expect(repo.tree.text('charts/shop/values.yaml')).toBe(
      before.replace('      cpu: 1\n', '').replace('128Mi', '1Gi'),
    );
  });

  it("goes to the release's own file, and not to the chart's values that it names too", async () => {
    const live = [application('      valueFiles: [values.yaml, prod.yaml]\n')];
    const repo = repository({ 'charts/shop/prod.yaml': '' }, { ref, path: 'charts/shop', live });
    expect((await repo.edit(replicas(1), replicas(20))).files).toEqual(['charts/shop/prod.yaml']);
  });

  it('is refused whole, with the fields and the way out, if one field has no value', async () => {
    const repo = repository({ [FILE]: application() }, { ref });
    await expect(repo.edit(replicas(1), workload('web', { replicas: 3, minReadySeconds: 5 }))).rejects.toMatchObject({
      reason: 'NoHelmValue',
      message: expect.stringMatching(
        /^spec.minReadySeconds of Deployment shop\/web cannot be written to Application web: .*give the chart a value/,
      ),
    });
    expect(repo.tree.text(FILE)).toBe(application());
  });

  it('names the value that would give the field and another too', async () => {
    const repo = repository({ [FILE]: application('      valuesObject: {sharesImage: true}\n') }, { ref });
    await expect(repo.edit(image('1.9'), image('2'))).rejects.toThrow(
      'image.tag would also change spec.template.spec.containers[main].image of Deployment web-worker',
    );
  });

  it('says so if the chart refuses the likeliest value', async () => {
    const templates = { 'check.yaml': '{{ if eq .Values.image.tag "1.0" }}{{ fail "Needs 1.5 or later" }}{{ end }}' };
    const repo = repository({ [FILE]: application() }, { ref, templates });
    await expect(repo.edit(image('1.9'), image('1.0'))).rejects.toThrow(/with image.tag set.*"Needs 1.5 or later"/);
  });

  it('finds variables one level below a value of their name', async () => {
    const template = `apiVersion: apps/v1
kind: Deployment
metadata: {name: nested}
spec:
  template:
    spec:
      containers:
        - name: main
          env:
            {{- range $name, $path := .Values.env.field }}
            - {name: {{ $name }}, valueFrom: {fieldRef: {fieldPath: {{ $path }}}}}
            {{- end }}
            {{- range $name, $value := .Values.env.open }}
            - {name: {{ $name }}, value: {{ $value | quote }}}
            {{- end }}
`;
    const files = { [FILE]: application('      valuesObject: {env: {field: {}}}\n') };
    const repo = repository(files, { ref, templates: { 'nested.yaml': template } });
    await repo.edit(container({}, 'nested'), container({ env: [{ name: 'A', value: 'b' }] }, 'nested'));
    expect(repo.spec().source.helm.valuesObject).toEqual({ env: { field: {}, open: { A: 'b' } } });
  });

  it('puts no null in valuesObject, and offers no variable a second time', async () => {
    const repo = repository({ [FILE]: application() }, { ref });
    const worker = (limits: object) => container({ resources: { limits } }, 'web-worker');
    const mode = (value: string) => container({ env: [{ name: 'MODE', value }] });
    for (const [before, after] of [
      [worker({ cpu: '1', memory: '128Mi' }), worker({ memory: '128Mi' })],
      [mode('fixed'), mode('safe')],
    ])
      await expect(repo.edit(before, after)).rejects.toThrow('no value that may be written gives it');
  });

  it('names a values file that is broken', async () => {
    const repo = repository(
      { [FILE]: application('      valueFiles: [/apps/prod.yaml]\n'), 'apps/prod.yaml': '- a list\n' },
      { ref },
    );
    await expect(repo.edit(replicas(1), replicas(2))).rejects.toThrow('apps/prod.yaml is not a map of values');
  });
});

describe('the folder holds an Application', () => {
  it('by its document, in whichever namespace', async () => {
    expect(await repository({ [FILE]: application().replace('argocd', 'gitops') }, { ref }).holds()).toBe(true);
  });

  it('not if it is unknown, which takes no scan and is no fault of a folder with encrypted files', async () => {
    const files = { 'apps/.gitattributes': 'private.yaml filter=git-crypt\n', 'apps/private.yaml': '\0GITCRYPT\0' };
    const { context, tree } = repository(files, { ref });
    const opened = await context();
    tree.resetCalls();
    expect([await holdsRelease(opened, ref), tree.calls.lists]).toEqual([false, 0]);
  });

  it('not if it has no chart, nor if its values are elsewhere', async () => {
    expect(await repository({ [FILE]: application().replace('charts/shop', 'apps') }, { ref }).holds()).toBe(false);
    expect(await repository({}, { ref, live: [application()] }).holds()).toBe(false);
  });
});
