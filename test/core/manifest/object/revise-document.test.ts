// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are Flux placeholders
import { describe, expect, it } from 'vitest';
import { cleanObject, parseFieldPattern, reviseDocument } from '#core/manifest/object';
import { containerOf, deepFreeze, deployment, doc } from './documents.ts';

function revise(existing, live, { base, tracked = false, substitution, ignore = [], ...options } = {}) {
  const clean = (object) =>
    deepFreeze(cleanObject(object, { ...options, ignoreFields: ignore.map(parseFieldPattern) }));
  const { document: wanted, keep } = clean(live);
  return reviseDocument({
    existing: deepFreeze(existing),
    wanted,
    keep,
    base: base && clean(base).document,
    tracked,
    substitution,
  });
}
const web = (container) => deployment({ container });
const configMap = (fields) => doc(`{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, ${fields}}`);
const secret = (fields) => doc(`{apiVersion: v1, kind: Secret, metadata: {name: a}, ${fields}}`);
const service = (spec) => doc(`{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {${spec}}}`);
const widget = (spec) => doc(`{apiVersion: example.com/v1, kind: Widget, metadata: {name: a}, spec: {${spec}}}`);

describe('a document that means the same is returned as it is', () => {
  it.each([
    [
      'quantities',
      web('resources: {limits: {cpu: 0.5, memory: 1024Mi}}'),
      web('resources: {limits: {cpu: 500m, memory: 1Gi}}'),
    ],
    ['base64 in lines', configMap('binaryData: {a: "AAEC\\nAwQF\\n"}'), configMap('binaryData: {a: AAECAwQF}')],
    ['a quantity that is rounded up', web('resources: {limits: {cpu: 0.0001}}'), web('resources: {limits: {cpu: 1m}}')],
    [
      'explicit defaults',
      deployment({ spec: 'replicas: 1, strategy: {rollingUpdate: {maxSurge: 25%}}' }),
      deployment(),
    ],
    ['a conditional default', web('image: a, imagePullPolicy: Always'), web('image: a')],
    ['nulls and empties', web('args: [], env: null, resources: {limits: {}}, tty: false'), web('')],
    [
      'what cleaning removes',
      { ...deployment({ metadata: 'creationTimestamp: null, uid: x' }), status: {} },
      deployment(),
    ],
    ['an empty variable', web('env: [{name: A, value: ""}]'), web('env: [{name: A}]')],
    [
      'volumes in another order',
      deployment({ pod: 'volumes: [{name: b}, {name: a}]' }),
      deployment({ pod: 'volumes: [{name: a}, {name: b}]' }),
    ],
    [
      'a cluster address',
      service('clusterIP: 10.0.0.9, ports: [{port: 80, targetPort: 80}]'),
      service('ports: [{port: 80}]'),
    ],
    ['stringData', secret('stringData: {a: b}'), secret('data: {a: Yg==}')],
    [
      'the older account field',
      deployment({ pod: 'serviceAccount: a' }),
      deployment({ pod: 'serviceAccount: a, serviceAccountName: a' }),
    ],
    ['a null in a custom resource', widget('a: null, b: 1'), widget('b: 1')],
  ])('%s', (_, existing, live) => {
    expect(revise(existing, live).document).toBe(existing);
  });
});

describe('a two-way revision', () => {
  it.each([
    ['compares text outside quantity paths', configMap('data: {cpu: "0.5"}'), configMap('data: {cpu: 500m}')],
    ['tells an empty value from none', configMap('data: {a: b, value: ""}'), configMap('data: {a: b}')],
    [
      'tells false from none where the server does',
      deployment({ pod: 'automountServiceAccountToken: false' }),
      deployment(),
    ],
    ['tells an empty list from none in a custom resource', widget('a: [], b: 1'), widget('b: 1')],
    [
      'removes a probe together with its defaults',
      web('livenessProbe: {exec: {command: [a]}, periodSeconds: 10}'),
      web(''),
    ],
    ['removes an emptied map', deployment({ metadata: 'annotations: {a: b}' }), deployment()],
    ['removes a flag that was switched off', deployment({ spec: 'paused: true' }), deployment()],
    [
      'removes a default that no longer applies',
      deployment({ spec: 'strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 25%}}' }),
      deployment({ spec: 'strategy: {type: Recreate}' }),
    ],
    [
      'follows the order of variables',
      web('env: [{name: A}, {name: B}]'),
      web('env: [{name: B}, {name: C}, {name: A}]'),
    ],
    ['takes a new apiVersion', { ...widget('a: 1'), apiVersion: 'example.com/v1beta1' }, widget('a: 1')],
    ['makes a Service headless', service('clusterIP: 10.0.0.9'), service('clusterIP: None')],
    [
      'drops the address of a Service that became a name',
      service('clusterIP: 10.0.0.9'),
      service('type: ExternalName, externalName: a'),
    ],
    ['overwrites a placeholder in an untracked object', web('image: "${A}"'), web('image: "a:1"')],
  ])('%s', (_, existing, live) => {
    expect(revise(existing, live)).toEqual({ document: live, conflicts: [] });
  });

  it.each([
    [
      'sets a written line back to its default',
      deployment({ spec: 'replicas: 3' }),
      deployment(),
      deployment({ spec: 'replicas: 1' }),
    ],
    [
      'follows a default that moved',
      web('image: "a:1", imagePullPolicy: IfNotPresent'),
      web('image: a'),
      web('image: a, imagePullPolicy: Always'),
    ],
    [
      'keeps the spelling of a changed item',
      service('ports: [{port: 80, protocol: TCP, targetPort: 80}]'),
      service('ports: [{port: 81}]'),
      service('ports: [{port: 81, protocol: TCP, targetPort: 81}]'),
    ],
    [
      'changes stringData in place',
      secret('stringData: {a: b}'),
      secret('data: {a: Yw==, bin: /w==}'),
      secret('stringData: {a: c}, data: {bin: /w==}'),
    ],
    [
      "keeps a controller's finalizer",
      deployment({ metadata: 'finalizers: [orphan, a/b]' }),
      deployment(),
      deployment({ metadata: 'finalizers: [orphan]' }),
    ],
  ])('%s', (_, existing, live, expected) => {
    expect(revise(existing, live).document).toEqual(expected);
  });

  it('puts a new key after the one that precedes it in the live object', () => {
    const { document } = revise(configMap('data: {z: "1", a: "1"}'), configMap('data: {a: "1", b: "1", z: "1"}'));
    expect(Object.keys(document.data)).toEqual(['z', 'a', 'b']);
  });
});

describe('keep paths', () => {
  it.each([
    [
      'autoscaled replicas',
      deployment({ spec: 'replicas: 3' }),
      deployment({ spec: 'replicas: 7' }),
      { autoscaled: true },
    ],
    [
      'annotations that only the file has',
      deployment({ metadata: 'annotations: {ci/run: "1"}' }),
      deployment(),
      { ignoreAnnotations: ['ci/*'] },
    ],
    [
      'a field of every item',
      web('image: "a:1"'),
      web('image: "a:2"'),
      { ignore: ['spec.template.spec.containers[*].image'] },
    ],
    [
      'a whole item',
      web('env: [{name: A, value: "1"}, {name: B}]'),
      web('env: [{name: A, value: "2"}, {name: B}]'),
      { ignore: ['spec.template.spec.containers[*].env[A]'] },
    ],
    [
      'a field of items that only the file has',
      web('env: [{name: A, value: "1"}]'),
      web('env: [{name: A}]'),
      { ignore: ['spec.template.spec.containers[*].env[*].value'] },
    ],
    [
      'an item without a key',
      web('args: [a, b, c]'),
      web('args: [a, x, c]'),
      { ignore: ['/spec/template/spec/containers/0/args/1'] },
    ],
  ])('leave %s alone', (_, existing, live, options) => {
    expect(revise(existing, live, options).document).toBe(existing);
  });

  it('follow an item to its place in the file', () => {
    const { document } = revise(
      service('ports: [{name: b, port: 2}, {name: a, port: 1}]'),
      service('ports: [{name: a, port: 8}, {name: b, port: 9}]'),
      { ignore: ['spec.ports[a].port'] },
    );
    expect(document.spec.ports).toEqual([
      { name: 'b', port: 9 },
      { name: 'a', port: 1 },
    ]);
  });
});

describe('placeholders in a tracked object', () => {
  const tracked = true;
  const holding = (text: string) => configMap(`data: {a: ${JSON.stringify(text)}}`);

  it.each([
    ['that it cannot have expanded to', holding('b:2'), undefined],
    ['that has changed', holding('a:2'), holding('a:1')],
  ])('stay, and the field is reported, for a live value %s', (_, live, base) => {
    const existing = holding('a:${TAG}');
    expect(revise(existing, live, { tracked, base })).toEqual({
      document: existing,
      conflicts: [],
      withheld: [['data', 'a']],
    });
  });

  it.each([
    ['nothing substitutes', 'pool: 50', { substitution: 'none' }],
    ['the live value has it too', '${URL} pool: 50', {}],
    ['the last live value had it', 'pool: 50', { base: holding('${URL} pool: 5') }],
  ])('are plain text where %s', (_, text, options) => {
    expect(revise(holding('${URL} pool: 5'), holding(text), { tracked, ...options }).document).toEqual(holding(text));
  });

  it.each([
    ['old', 'rm ${DIR} $$ $X', 'rm $${DIR} $$$ $X'],
    ['$${DIR} one', '${DIR} two', '$${DIR} two'],
    ['echo $$X', 'echo $X', 'echo $$X'],
    ['${A} $${B}', 'filled ${B}', '${A} $${B}'],
  ])("are escaped for Flux's substitution: the file has %s, and the cluster %s", (written, live, expected) => {
    const revision = revise(holding(written), holding(live), { tracked, substitution: 'flux' });
    expect(revision).toEqual({ document: holding(expected), conflicts: [] });
  });

  it.each([
    ['text', web('image: "a:${TAG}"'), web('image: "a:2"')],
    ['a number', deployment({ spec: 'replicas: "${N}"' }), deployment({ spec: 'replicas: 4' })],
    ['a default', deployment({ spec: 'replicas: "${N:=1}"' }), deployment()],
    ['a map', web('resources: "${R}"'), web('resources: {limits: {cpu: "1"}}')],
    ['nothing', web('env: [{name: A, value: "${A}"}]'), web('env: [{name: A}]')],
    ['a list key', web('env: [{name: "${K}_URL", value: a}]'), web('env: [{name: DB_URL, value: a}]')],
    ['a map key', configMap('data: {"${K}.ini": a}'), configMap('data: {db.ini: a}')],
    ['an argument', web('args: [a, "${A}", "--b=${B}"]'), web('args: [a, s1, --b=s2]')],
    ['a port and so its target', service('ports: [{port: "${P}"}]'), service('ports: [{port: 81, targetPort: 81}]')],
    ['stringData', secret('stringData: {a: "${A}"}'), secret('data: {a: Yg==}')],
  ])('stay when they stand for %s', (_, existing, live) => {
    expect(revise(existing, live, { tracked })).toEqual({ document: existing, conflicts: [] });
  });

  it.each([
    [
      'a neighbouring argument',
      web('args: ["--t=${T}", --v=1]'),
      web('args: [-x, --t=s, --v=2]'),
      web('args: [-x, "--t=${T}", --v=2]'),
    ],
    [
      'the value of a templated name',
      web('env: [{name: "${K}", value: a}]'),
      web('env: [{name: DB, value: b}]'),
      web('env: [{name: "${K}", value: b}]'),
    ],
    [
      'the value of a templated key',
      configMap('data: {"${K}.ini": a}'),
      configMap('data: {db.ini: b, c: d}'),
      configMap('data: {"${K}.ini": b, c: d}'),
    ],
    [
      'the removal of their item',
      web('env: [{name: A, value: "${A}"}, {name: B}]'),
      web('env: [{name: B}]'),
      web('env: [{name: B}]'),
    ],
  ])('let %s through', (_, existing, live, expected) => {
    expect(revise(existing, live, { tracked })).toEqual({ document: expected, conflicts: [] });
  });

  it.each([
    ['a renamed variable', web('env: [{name: A, value: "${A}"}]'), web('env: [{name: B, value: pw}]')],
    ['a renamed key', configMap('data: {a: "${A}"}'), configMap('data: {b: pw}')],
    ['one of two new arguments', web('args: ["${A}"]'), web('args: [new, pw]')],
    ['one of two new keys', configMap('data: {"${A}": a}'), configMap('data: {new: a, pw: a}')],
    ['a copy', configMap('data: {a: "${A}"}'), configMap('data: {a: hunter2!, b: "db://u:hunter2!@host"}')],
    ['a copy in a key', configMap('data: {a: "${A}"}'), configMap('data: {a: hunter2, hunter2.txt: b}')],
    ['a value of another type', widget('a: {b: "${A}"}'), widget('a: [pw]')],
  ])('withhold %s, and say where', (_, existing, live) => {
    const { document, withheld } = revise(existing, live, { tracked });
    expect(document).toBe(existing);
    expect(withheld).toHaveLength(1);
    expect(JSON.stringify(withheld)).not.toMatch(/pw|hunter2/);
  });

  it('use the base to tell a new argument from a substituted one', () => {
    const { document } = revise(web('args: ["${A}"]'), web('args: [new, pw]'), { tracked, base: web('args: [pw]') });
    expect(containerOf(document).args).toEqual(['new', '${A}']);
  });

  it('go when the base shows that their field was removed', () => {
    const live = configMap('data: {b: c}');
    const { document } = revise(configMap('data: {a: "${A}", b: c}'), live, {
      tracked,
      base: configMap('data: {a: pw, b: c}'),
    });
    expect(document).toEqual(live);
  });
});

describe('a three-way revision', () => {
  it.each([
    ['different fields', widget('a: 1, b: 1'), widget('a: 2, b: 1'), widget('a: 1, b: 2'), widget('a: 2, b: 2')],
    ['the same change', widget('a: 1'), widget('a: 2'), widget('a: 2'), widget('a: 2')],
    [
      'new items',
      web('env: [{name: A}]'),
      web('env: [{name: A}, {name: G}]'),
      web('env: [{name: L}, {name: A}]'),
      web('env: [{name: L}, {name: A}, {name: G}]'),
    ],
    [
      'removed items',
      web('env: [{name: A}, {name: B}, {name: C}]'),
      web('env: [{name: B}, {name: C}]'),
      web('env: [{name: A}, {name: B}]'),
      web('env: [{name: B}]'),
    ],
    [
      'first annotations',
      deployment(),
      deployment({ metadata: 'annotations: {g: a}' }),
      deployment({ metadata: 'annotations: {l: a}' }),
      deployment({ metadata: 'annotations: {l: a, g: a}' }),
    ],
    [
      'a removed map and a new key',
      deployment({ metadata: 'labels: {a: b}' }),
      deployment(),
      deployment({ metadata: 'labels: {a: b, c: d}' }),
      deployment({ metadata: 'labels: {c: d}' }),
    ],
    [
      'fields of items without a key',
      widget('l: [{a: 1, b: 1}]'),
      widget('l: [{a: 2, b: 1}]'),
      widget('l: [{a: 1, b: 2}]'),
      widget('l: [{a: 2, b: 2}]'),
    ],
    [
      "a schema's default that the file never had",
      widget('a: 1, d: x'),
      widget('a: 1'),
      widget('a: 2, d: x'),
      widget('a: 2'),
    ],
    [
      'a value that its default moved away from',
      web('image: "a:1"'),
      web('image: "a:1"'),
      web('image: a, imagePullPolicy: IfNotPresent'),
      web('image: a, imagePullPolicy: IfNotPresent'),
    ],
    [
      'a first replica count',
      deployment(),
      deployment(),
      deployment({ spec: 'replicas: 2' }),
      deployment({ spec: 'replicas: 2' }),
    ],
  ])('merges %s', (_, base, existing, live, expected) => {
    expect(revise(existing, live, { base })).toEqual({ document: expected, conflicts: [] });
  });

  it.each([
    ['a value', widget('a: 1'), widget('a: 2'), widget('a: 3'), ['spec', 'a']],
    ['a field that Git removed', widget('a: 1'), widget(''), widget('a: 3'), ['spec', 'a']],
    ['a map that the cluster removed', widget('a: {b: 1}'), widget('a: {b: 2}'), widget(''), ['spec', 'a']],
    [
      'an item that Git removed',
      widget('l: [{name: a, v: 1}]'),
      widget('l: []'),
      widget('l: [{name: a, v: 2}]'),
      ['spec', 'l', 0],
    ],
    ['a list of plain values', widget('l: [a]'), widget('l: [a, b]'), widget('l: [a, c]'), ['spec', 'l']],
  ])('lets the cluster win %s, and reports it', (_, base, existing, live, path) => {
    expect(revise(existing, live, { base })).toEqual({ document: live, conflicts: [path] });
  });
});

describe('an optional field', () => {
  const reviseWith = (optional, existing, wanted, base?) =>
    reviseDocument({ existing, wanted, base, optional, keep: [], tracked: false }).document;

  it('is not added, and is followed where the file sets it', () => {
    const [optional, live] = [[['spec', 'b']], widget('a: 2, b: 2')];
    expect(reviseWith(optional, widget('a: 1'), live)).toEqual(widget('a: 2'));
    expect(reviseWith(optional, widget('a: 1, b: 1'), live)).toEqual(live);
  });

  it('is left out of a new item', () => {
    const live = widget('to: [{name: a, weight: 1}]');
    expect(reviseWith([['spec', 'to', 0, 'weight']], widget('to: []'), live)).toEqual(widget('to: [{name: a}]'));
  });

  it('is not taken for an edit of another item', () => {
    const optional = [['spec', 'to', 0]];
    expect(reviseWith(optional, widget('to: [mine]'), widget('to: [mark]'))).toEqual(widget('to: []'));
    const ahead = widget('to: [{name: mine}]');
    expect(reviseWith(optional, ahead, widget('to: [{name: mark, v: 2}]'), widget('to: [{name: mark}]'))).toBe(ahead);
  });
});
