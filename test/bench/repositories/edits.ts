// Edits as people make them with kubectl.
import { digest } from '#core/data';

export interface Edit {
  readonly kind: string;
  readonly path: (string | number)[];
  readonly value: unknown;
  /** What Git then has to say too, because the edit changes a default that the live object keeps. */
  readonly implied?: Pick<Edit, 'path' | 'value'>;
}

/** The same order for the same seed, whatever else is in the list. */
export function shuffled<T>(items: readonly T[], seed: string, keyOf: (item: T) => unknown) {
  const keyed = items.map((item) => [digest([seed, keyOf(item)]), item] as const);
  return keyed.sort(([a], [b]) => (a < b ? -1 : 1)).map(([, item]) => item);
}

export function withEdit(object, { path: [key, ...rest], value }: Pick<Edit, 'path' | 'value'>) {
  const copy = Array.isArray(object) || typeof key === 'number' ? [...(object ?? [])] : { ...object };
  copy[key] = rest.length > 0 ? withEdit(copy[key], { path: rest, value }) : value;
  return copy;
}

function nodesOf(value, path: Edit['path']) {
  const children = value && typeof value === 'object' ? Object.entries(value) : [];
  const below = children.flatMap(([key, item]) => nodesOf(item, [...path, Array.isArray(value) ? Number(key) : key]));
  return [{ path, value }, ...below];
}

function changed(value) {
  if (typeof value === 'boolean') return !value;
  if (typeof value === 'number') return value + 1;
  // As kubectl would store it: `7m0s`, not `7m`.
  if (/^(\d+[hms])+$/.test(value)) return '7m7s';
  if (value.endsWith('\n')) return `${value}# edited\n`;
  return /\d/.test(value) ? value.replace(/\d(?=\D*$)/, (digit) => (digit === '7' ? '8' : '7')) : `${value}-edited`;
}

function containerEdits({ path, value: container }): Edit[] {
  const env = container.env ?? [];
  const set = env.findIndex(({ value }) => typeof value === 'string');
  const repository = container.image.replace(/@.*$/, '').replace(/:[^:/]*$/, '');
  const pullsAlways = !container.imagePullPolicy && [repository, `${repository}:latest`].includes(container.image);
  const implied = pullsAlways ? { path: [...path, 'imagePullPolicy'], value: 'Always' } : undefined;
  return [
    { kind: 'image', path: [...path, 'image'], value: `${repository}:7.7.7`, implied },
    { kind: 'env', path: [...path, 'env', env.length], value: { name: 'LOG_FORMAT_EDITED', value: 'json' } },
    ...(set < 0 ? [] : [{ kind: 'env', path: [...path, 'env', set, 'value'], value: changed(env[set].value) }]),
    { kind: 'resources', path: [...path, 'resources', 'limits', 'memory'], value: '7777Mi' },
  ];
}

/** A Service's `targetPort` defaults to its `port`. */
function keptTargetPort({ kind, spec }, path: Edit['path']) {
  const item = kind === 'Service' && path.at(-1) === 'port' && spec.ports?.[path[2]];
  return item && !item.targetPort ? { path: path.with(-1, 'targetPort'), value: item.port } : undefined;
}

const isScalar = ({ value }) => value !== null && typeof value !== 'object';
/** Nobody renames a list's item or changes a selector in place. */
const isIdentity = ({ path }) => ['name', 'kind', 'apiVersion'].includes(path.at(-1)) || path.includes('matchLabels');

/** What could be done to a manifest, in the order to try it: the API server refuses some edits. */
export function editsOf(object, seed: string): Edit[] {
  const isCrd = object.kind === 'CustomResourceDefinition';
  const nodes = isCrd ? [] : ['spec', 'rules', 'webhooks'].flatMap((field) => nodesOf(object[field], [field]));
  const containers = nodes.filter(
    ({ path, value }) => path.at(-2) === 'containers' && typeof value?.image === 'string',
  );
  const scalars = nodes.filter((node) => node.value !== undefined && isScalar(node) && !isIdentity(node));
  const values = (kind: string, some) => some.map(({ path, value }) => ({ kind, path, value: changed(value) }));
  const own = [
    ...containers.flatMap(containerEdits),
    ...(/^(Deployment|StatefulSet)$/.test(object.kind)
      ? [{ kind: 'replicas', path: ['spec', 'replicas'], value: (object.spec?.replicas ?? 1) + 2 }]
      : []),
    ...values('data', object.data ? nodesOf(object.data, ['data']).filter(isScalar) : []),
    ...values('scalar', scalars).map((edit) => ({ ...edit, implied: keptTargetPort(object, edit.path) })),
  ];
  const labels = Object.keys(object.metadata.labels ?? {}).map((key) => ['metadata', 'labels', key]);
  const marks: Edit[] = [
    { kind: 'label', path: ['metadata', 'labels', 'team'], value: 'edited' },
    ...labels.map((path) => ({ kind: 'label', path, value: 'edited' })),
    { kind: 'annotation', path: ['metadata', 'annotations', 'example.com/ticket'], value: 'OPS-77' },
  ];
  // Each kind of edit is as likely as another. Marks come first for one object in five.
  const byKind = (edits: Edit[]) =>
    shuffled([...new Set(edits.map(({ kind }) => kind))], seed, String).flatMap((kind) =>
      shuffled(
        edits.filter((edit) => edit.kind === kind),
        seed,
        ({ path }) => path,
      ).slice(0, 4),
    );
  const marksFirst = Number.parseInt(digest(seed).slice(0, 4), 16) % 5 === 0;
  return marksFirst ? [...byKind(marks), ...byKind(own)] : [...byKind(own), ...byKind(marks)];
}
