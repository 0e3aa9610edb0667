import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { parse, parseAllDocuments, stringify } from 'yaml';
import { mergeFile } from '#core/manifest/merge';

type Text = string | undefined;

function merge(path: string, ancestor: Text, ours: Text, theirs: Text, prefer: 'ours' | 'theirs' = 'ours') {
  const bytes = (text: Text) => (text === undefined ? undefined : Buffer.from(text));
  const { content, conflicts } = mergeFile(path, {
    ancestor: bytes(ancestor),
    ours: bytes(ours),
    theirs: bytes(theirs),
    prefer,
  });
  return { text: content?.toString(), conflicts };
}

const WEB = `# The shop's front
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 2 # enough for now
  template:
    spec:
      containers:
      - name: app
        image: shop:1
        args: [--a=1, --b=1]
        env:
        - {name: A, value: "1"}
`;
const settings = (name: string, data: string) =>
  `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${name}\ndata:\n${data}`;

describe('a manifest that both sides changed', () => {
  it('has the fields and the comments of both', () => {
    const ours = WEB.replace('replicas: 2', 'replicas: 5');
    const change = (text: string) => text.replace('shop:1', 'shop:2 # for the sale');
    expect(merge('web.yaml', WEB, ours, change(WEB))).toEqual({ text: change(ours), conflicts: [] });
  });

  it.each([
    ['ours', 5],
    ['theirs', 9],
  ] as const)('settles a conflict as %s, names it, and merges the rest', (prefer, replicas) => {
    const scaled = (count: number) => WEB.replace('replicas: 2', `replicas: ${count}`);
    expect(merge('web.yaml', WEB, scaled(5), scaled(9).replace('shop:1', 'shop:2'), prefer)).toEqual({
      text: scaled(replicas).replace('shop:1', 'shop:2'),
      conflicts: ['Deployment.apps/web spec.replicas'],
    });
  });

  it('keeps our bytes when they wrote the whole file anew', () => {
    const ours = `\ufeff${WEB.replace('replicas: 2', 'replicas: 5').replaceAll('\n', '\r\n')}`;
    const theirs = stringify(parse(WEB.replace('shop:1', 'shop:2')), { indent: 4 });
    expect(merge('web.yaml', WEB, ours, theirs).text).toBe(ours.replace('shop:1', 'shop:2'));
  });

  it('merges lists by key, and those without one by place', () => {
    const variable = (name: string) => `        - {name: ${name}, value: "1"}\n`;
    const ours = WEB.replace('--a=1', '--a=2') + variable('B');
    const merged = merge('web.yaml', WEB, ours, WEB.replace('--b=1', '--b=2') + variable('C'));
    expect(merged.conflicts).toEqual([]);
    expect(parse(merged.text ?? '').spec.template.spec.containers[0]).toMatchObject({
      args: ['--a=2', '--b=2'],
      env: [{ name: 'A' }, { name: 'B' }, { name: 'C' }],
    });
  });

  it('merges the lines of a file inside a value', () => {
    const config = (first: number, last: number) =>
      settings('a', `  app.ini: |\n    first: ${first}\n    last: ${last}\n`);
    expect(merge('a.yaml', config(1, 1), config(2, 1), config(1, 2))).toEqual({ text: config(2, 2), conflicts: [] });
  });

  it('follows documents that were added, removed and moved', () => {
    const [a, b, c, d] = ['a', 'b', 'c', 'd'].map((name) => settings(name, '  k: old\n'));
    const file = (...documents: Text[]) => documents.join('---\n');
    const edited = a?.replace('old', 'new');
    const merged = merge('all.yaml', file(a, b, c), file(c, b, a), file(edited, c, d));
    expect(merged).toEqual({ text: file(c, edited, d), conflicts: [] });
  });

  it('takes the removal of an edited object for a conflict', () => {
    const edited = WEB.replace('shop:1', 'shop:2');
    const conflicts = ['Deployment.apps/web'];
    expect(merge('web.yaml', WEB, edited, undefined)).toEqual({ text: edited, conflicts });
    expect(merge('web.yaml', WEB, undefined, edited)).toEqual({ text: undefined, conflicts });
    expect(merge('web.yaml', WEB, undefined, edited, 'theirs')).toEqual({ text: edited, conflicts });
  });

  it('merges JSON, with its large integers', () => {
    const json = (a: number, b: number) => `{"a": ${a}, "b": ${b}, "big": 9007199254740993}\n`;
    expect(merge('a.json', json(1, 1), json(2, 1), json(1, 2)).text).toBe(json(2, 2));
  });

  it('goes by line where an anchor ties two values together', () => {
    const file = (a: number, c: number) => `a: &shared ${a}\nb: *shared\nc: ${c}\n`;
    expect(merge('a.yaml', file(1, 1), file(1, 2), file(2, 1))).toEqual({ text: file(2, 2), conflicts: [] });
  });
});

describe('a kustomization that both sides changed', () => {
  const merged = (ancestor: object, ours: object, theirs: object) => {
    const { text = '', conflicts } = merge(
      'app/kustomization.yaml',
      stringify(ancestor),
      stringify(ours),
      stringify(theirs),
    );
    expect(conflicts).toEqual([]);
    return parse(text);
  };

  it('has the entries of both', () => {
    const of = (resources: string[], tags: string[], literals: string[]) => ({
      resources,
      images: tags.map((newTag, index) => ({ name: `image-${index}`, newTag })),
      configMapGenerator: [{ name: 'settings', literals }],
    });
    expect(
      merged(
        of(['a', 'b'], ['1', '1'], ['A=1', 'B=1']),
        of(['a', 'b', 'c'], ['2', '1'], ['A=2', 'B=1', 'C=1']),
        of(['b', 'd'], ['1', '2'], ['A=1', 'B=2', 'D=1']),
      ),
    ).toEqual(of(['b', 'c', 'd'], ['2', '2'], ['A=2', 'B=2', 'C=1', 'D=1']));
  });

  it('takes only the new entry of a list that we do not have', () => {
    const [resources, old, added] = [['a'], { path: 'old.yaml' }, { path: 'new.yaml' }];
    expect(merged({ resources, patches: [old] }, { resources }, { resources, patches: [old, added] })).toEqual({
      resources,
      patches: [added],
    });
  });
});

describe('other files that both sides changed', () => {
  it('merges an env file by variable', () => {
    expect(merge('app.env', 'A=1\nB=1\n', 'A=2\r\nB=2\r\nC=1\r\n', 'A=1\nB=3\nD=1\n')).toEqual({
      text: 'A=2\r\nB=2\r\nC=1\r\nD=1\r\n',
      conflicts: ['B'],
    });
  });

  it('merges text by line, and YAML that does not parse', () => {
    const text = (first: string, last: string) => `{{- if ${first} }}\na: [\nb\n${last}\n`;
    expect(merge('t.yaml', text('a', 'x'), text('b', 'y'), text('a', 'z'), 'theirs')).toEqual({
      text: text('b', 'z'),
      conflicts: ['line 4'],
    });
  });

  it.each([
    [
      'an encrypted file',
      (a: number, b: number) => `a: ENC[AES256_GCM,data:${a}]\nc: 1\nb: ENC[AES256_GCM,data:${b}]\n`,
    ],
    ['a binary file', (a: number, b: number) => `${a}\n\0\n${b}\n`],
  ])('takes %s whole', (_what, file) => {
    expect(merge('s.yaml', file(1, 1), file(2, 1), file(1, 2))).toEqual({
      text: file(2, 1),
      conflicts: ['the whole file'],
    });
  });
});

describe('any two sets of edits', () => {
  // Each slot is one field of a file of two objects: a key of a map, or a variable in a keyed list.
  const SLOTS = 8;
  type Slots = Text[];
  const value = fc.constantFrom(undefined, 'a', 'b', '1', 'x: y');
  const slots = fc.array(value, { minLength: SLOTS, maxLength: SLOTS });
  const edits = fc.array(fc.tuple(fc.nat(SLOTS - 1), value), { maxLength: 4 });
  const style = fc.constantFrom({}, { indent: 4 }, { indentSeq: false }, { collectionStyle: 'flow' as const });
  const edited = (from: Slots, changes: [number, Text][]) => changes.reduce((all, [at, to]) => all.with(at, to), from);

  const fileOf = (values: Slots, options: object) =>
    [0, 4]
      .map((at) => ({
        apiVersion: 'v1',
        kind: 'Thing',
        metadata: { name: `thing-${at}` },
        data: { k0: values[at], k1: values[at + 1] },
        env: [2, 3].flatMap((slot) => (values[at + slot] ? { name: `k${slot}`, value: values[at + slot] } : [])),
      }))
      .map((document) => `# ${document.metadata.name}\n${stringify(document, options)}`)
      .join('---\n');
  const slotsOf = (text = ''): Slots =>
    parseAllDocuments(text).flatMap((document) => {
      const { data, env } = document.toJS();
      const variable = (name: string) => env.find((item: { name: string }) => item.name === name)?.value;
      expect(env.length).toBe(['k2', 'k3'].filter(variable).length);
      return [data.k0, data.k1, variable('k2'), variable('k3')];
    });

  it('gives each field its three-way value, names each conflict, and changes nothing the second time', () => {
    const side = fc.constantFrom('ours' as const, 'theirs' as const);
    fc.assert(
      fc.property(slots, edits, edits, style, style, side, (ancestor, ourEdits, theirEdits, first, second, prefer) => {
        const sides = { ours: edited(ancestor, ourEdits), theirs: edited(ancestor, theirEdits) };
        const clashes = ancestor.map((old, at) => new Set([old, sides.ours[at], sides.theirs[at]]).size === 3);
        const expected = ancestor.map((old, at) => {
          if (clashes[at]) return sides[prefer][at];
          return sides.ours[at] === old ? sides.theirs[at] : sides.ours[at];
        });
        const [before, theirs] = [fileOf(ancestor, first), fileOf(sides.theirs, second)];
        const merged = merge('f.yaml', before, fileOf(sides.ours, first), theirs, prefer);
        expect(slotsOf(merged.text)).toEqual(expected);
        expect(merged.conflicts).toHaveLength(clashes.filter(Boolean).length);
        expect(merged.text?.match(/^# thing/gm)).toHaveLength(2);
        expect(merge('f.yaml', before, merged.text, theirs, prefer).text).toBe(merged.text);
      }),
      { seed: 18, numRuns: 100 },
    );
  });
});
