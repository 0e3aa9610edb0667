import { emitYaml } from '#core/manifest/yaml';
import { deployment } from './kustomized.ts';
import { configMap } from './objects.ts';

export const service = (name) => ({
  apiVersion: 'v1',
  kind: 'Service',
  metadata: { name },
  spec: { selector: { app: name }, ports: [{ name: 'http', port: 80, targetPort: 'http' }] },
});
const builtin = (kind, settings) => ({ apiVersion: 'builtin', kind, metadata: { name: 'it' }, ...settings });

function user(name, generated) {
  const object = deployment(name);
  object.spec.template.spec.containers[0].envFrom = [{ configMapRef: { name: generated } }];
  return object;
}

/** An overlay with a base, components, both kinds of patch, transformers, a replacement, a prefix and generators. */
export const RICH_OVERLAY = {
  'base/kustomization.yaml': {
    resources: ['web.yaml', 'worker.yaml', 'a.yaml', 'service.yaml', 'widget.yaml'],
    commonLabels: { part: 'base' },
    images: [{ name: 'worker', newTag: '5' }],
    configMapGenerator: [{ name: 'shared', literals: ['a=base', 'b=base'] }],
  },
  'base/web.yaml': user('web', 'shared'),
  'base/worker.yaml': deployment('worker'),
  'base/a.yaml': configMap('a', { a: 'one' }, ''),
  'base/service.yaml': service('web'),
  'base/widget.yaml': {
    apiVersion: 'example.com/v1',
    kind: 'Widget',
    metadata: { name: 'w' },
    spec: { list: [{ name: 'a' }] },
  },
  'parts/audit/kustomization.yaml': {
    kind: 'Component',
    patches: [{ target: { kind: 'Deployment' }, patch: '- {op: add, path: /spec/minReadySeconds, value: 5}' }],
  },
  'live/kustomization.yaml': `# Production
resources: [../base, own]
components: [../parts/audit, cache]
namespace: shop
namePrefix: prod-
labels:
  - pairs: {env: prod}
replicas:
  - {name: own, count: 4} # at peak
patches:
  - path: own-patch.yaml
  - target: {kind: Deployment, name: web}
    patch: |-
      - op: add
        path: /spec/template/spec/containers/0/env/-
        value: {name: B, value: inline} # tuned
  - {target: {kind: Deployment, name: worker}, path: worker.json}
configMapGenerator:
  - name: shared
    behavior: merge
    literals:
      - b="merged" # on purpose
  - name: settings
    envs: [settings.env]
    files: [app.conf, renamed=other.txt]
replacements:
  - source: {kind: ConfigMap, name: a, fieldPath: data.a}
    targets:
      - select: {kind: Deployment, name: worker}
        fieldPaths: ['spec.template.spec.containers.[name=main].image']
        options: {delimiter: ':', index: 1}
transformers: [team.yaml, cache-image.yaml]
`,
  'live/own-patch.yaml': {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { name: 'own' },
    spec: { template: { spec: { containers: [{ name: 'main', env: [{ name: 'P', value: 'patched' }] }] } } },
  },
  'live/worker.json': '[\n  {"op": "add", "path": "/spec/revisionHistoryLimit", "value": 3}\n]\n',
  'live/settings.env': '# Limits\r\na=1\r\nb=2\r\n',
  'live/app.conf': 'listen 80;\n',
  'live/other.txt': 'other',
  'live/team.yaml': builtin('LabelTransformer', {
    labels: { team: 'shop' },
    fieldSpecs: [{ path: 'metadata/labels', create: true }],
  }),
  'live/cache-image.yaml': builtin('ImageTagTransformer', { imageTag: { name: 'cache', newTag: '7' } }),
  'live/cache/kustomization.yaml': {
    kind: 'Component',
    resources: ['cache.yaml'],
    patches: [
      {
        patch: emitYaml({
          apiVersion: 'apps/v1',
          kind: 'Deployment',
          metadata: { name: 'web' },
          spec: { progressDeadlineSeconds: 60 },
        }),
      },
    ],
  },
  'live/cache/cache.yaml': deployment('cache'),
  'live/own/kustomization.yaml': {
    resources: ['own.yaml', 'service.yaml'],
    nameSuffix: '-v1',
    images: [{ name: 'own', newTag: '2' }],
  },
  'live/own/own.yaml': user('own', 'settings'),
  'live/own/service.yaml': service('own'),
};
