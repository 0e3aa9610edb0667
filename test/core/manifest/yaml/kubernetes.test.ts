import fc from 'fast-check';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { parseDocument, visit } from 'yaml';
import { parseJson, stringifyJson } from '#core/data';
import { emitYaml, readManifestFile } from '#core/manifest/yaml';
import { startTestApiServer, type TestApiServer } from '../../../support/api-server.ts';
import { untilServed } from '../../../support/kube-objects.ts';
import { lacks } from '../../../support/programs.ts';
import { kustomizeBuild } from './kustomize.ts';
import { anyEdit, anyKubectlFile, edited } from './styles.ts';
import { AWKWARD, anyValue } from './values.ts';

const SEED = Number(process.env.SEED ?? 7);

const definition = {
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  metadata: { name: 'samples.example.com' },
  spec: {
    group: 'example.com',
    scope: 'Cluster',
    names: { kind: 'Sample', plural: 'samples' },
    versions: [
      {
        name: 'v1',
        served: true,
        storage: true,
        schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
      },
    ],
  },
};

const sample = (name, fields) => ({ apiVersion: 'example.com/v1', kind: 'Sample', metadata: { name }, ...fields });
const values = (text) => readManifestFile(text, 'yaml').documents.map(({ value }) => value);

/** Without what the server adds, and with numbers as they are after a trip through JSON. */
const comparable = (object) => parseJson(stringifyJson({ ...object, metadata: object.metadata.name }));

const awkward = AWKWARD.map((text) => ({ [text]: text, list: [text] }));
const generated = fc.sample(anyValue, { seed: SEED, numRuns: 400 });
const written = [sample('awkward', { spec: awkward }), sample('generated', { spec: generated })];

/** kustomize passes objects through JSON and reads that as YAML, which these do not survive in any spelling. */
const survivesKustomize = (value) => !/[\x7f-\x9f\ufffe\uffff]|"<<":|k{1100}/.test(stringifyJson(value));

/** kustomize adds line ends to a folded scalar that has indented lines or keeps blank ones, edited or not. */
function isMisbuilt(text) {
  let found = false;
  visit(parseDocument(text), {
    Scalar(_role, { type, value }) {
      found ||= type === 'BLOCK_FOLDED' && /^[ \t]|\n[ \t]|\n\n$/.test(value);
    },
  });
  return found;
}

const spliced = fc
  .sample(fc.tuple(anyKubectlFile, fc.array(anyEdit, { minLength: 1, maxLength: 4 })), {
    seed: SEED,
    numRuns: Number(process.env.RUNS ?? 60),
  })
  .map(([{ value, text }, edits], index) => {
    const wanted = sample(`s${String(index).padStart(4, '0')}`, edits.reduce(edited, value));
    return { wanted, before: text, text: readManifestFile(text, 'yaml').splice(0, wanted) };
  });

const HAND_WRITTEN = [
  ...'y N yes Off ON tRUE nO ~ Null nULL 0644 0o17 0O17 -017 089 0X1F 0xg 0b11 0b-1 -0b1 +0x1 1_000 _1 1_ 1e1_0'.split(
    ' ',
  ),
  ...'1e3 1E+3 .5 -.5 .5_0 ._5 1. 1.2.3 1e999 1:30 2024-01-02 2024-01-02T03:04:05Z = 0x7fffffffffffffff 0x1ffffffffffffffff'.split(
    ' ',
  ),
  ...[
    '9223372036854775807',
    '-9223372036854775808',
    '!!str 1',
    '!!int "1"',
    '!!float 1',
    '!!binary aGk=',
    '!own 1',
    '! 1',
  ],
  ...[
    '{1: a, 0x10: b, 1.50: c, 1e6: d, 0.00001: e, off: f, 3.14159265358979: g, "<<": h, 2024-01-02: i}',
    '[a: b, {c}]',
  ],
  ...['&base {a: 1, b: 1}', '&more {b: 2, c: 2}', '{<<: *base, a: 0}', '{a: 0, <<: *base}', '{<<: [*base, *more]}'],
  ...[
    '"a\\\n  b \\x41\\_\\N\\e"',
    "'a\n\n  b'",
    'a\n  b',
    '>-\n  a\n  b\n\n   c\n  d',
    '|+\n  a\n',
    '|1\n  a',
    '|\n  a\n   \n  ',
  ],
  ...['[\na,\n{b:\nc}\n]', '"a\nb"', "k: 'a\n  b'", 'k: [\n  a,\n# note\n  b\n]'],
];

describe.skipIf(lacks('etcd', 'kube-apiserver', 'kubectl'))('through kubectl and a real API server', () => {
  let server: TestApiServer;
  beforeAll(async () => {
    server = await startTestApiServer();
    await server.kubectl('admin', ['create', '-f', '-'], { stdin: emitYaml(definition) });
    await untilServed(server, 'example.com', 'v1', 'samples');
  }, 120_000);
  afterAll(() => server?.stop());

  async function created(text) {
    const printed = await server.kubectl(
      'admin',
      ['create', '--dry-run=server', '--validate=false', '-o', 'json', '-f', '-'],
      { stdin: text },
    );
    return printed.split(/(?<=^\})\n(?=\{)/m).map((object) => comparable(parseJson(object)));
  }

  it('what is written arrives as the same values', async () => {
    expect(await created(written.map(emitYaml).join('---\n'))).toEqual(written.map(comparable));
  });

  it('what is spliced arrives as the wanted values', async () => {
    const bundle = spliced.map(({ text }) => text.replace(/^\ufeff/, '').replace(/(?<!\n)$/, '\n')).join('---\n');
    expect(await created(bundle)).toEqual(spliced.map(({ wanted }) => comparable(wanted)));
  });

  it('what people write arrives as we read it', async () => {
    const text = `${emitYaml(sample('hand'))}spec:\n${HAND_WRITTEN.map((source) => `- ${source}\n`).join('')}last: |\n  no end`;
    expect(values(text).map(comparable)).toEqual(await created(text));
  });

  it.skipIf(lacks('kustomize'))('what is written and spliced arrives the same through kustomize', async () => {
    const all = sample('all', { spec: [...awkward, ...generated].filter(survivesKustomize) });
    const files = [
      { wanted: all, text: emitYaml(all) },
      ...spliced.filter(({ wanted, before }) => survivesKustomize(wanted) && !isMisbuilt(before)),
    ];
    const built = kustomizeBuild(files.map(({ text }) => text));
    expect(await created(built)).toEqual(files.map(({ wanted }) => comparable(wanted)));
  });
});
