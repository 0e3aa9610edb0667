import { isJsonObject, type Json, type JsonObject } from '#core/data';
import { defaultTables, explicitDefaultTables } from './defaults.ts';
import type { Default } from './pod-defaults.ts';
import type { DecimalPlaces } from './quantity.ts';
import { CONTAINERS, each, type KindTables, type Table, under, withPods } from './tables.ts';
import { kindNameOf, words } from './values.ts';

/** What is known about one field of a kind, and the fields below it. */
export interface Shape {
  /** The server decodes this field into a Go type, and so drops nulls, empty lists and some zero values. */
  readonly typed: boolean;
  readonly children: Map<string, Shape>;
  default?: Default;
  /** Cleaning keeps the value even when it is the default. */
  explicit?: boolean;
  quantity?: DecimalPlaces;
}

const TYPED: Shape = { typed: true, children: new Map() };
const UNTYPED: Shape = { typed: false, children: new Map() };

const BUILT_IN_GROUPS = new Set([
  ...['', 'apps', 'autoscaling', 'batch', 'policy'],
  ...words(`admissionregistration apiextensions apiregistration certificates coordination discovery events
    flowcontrol.apiserver networking node rbac.authorization resource scheduling storage`).map((g) => `${g}.k8s.io`),
]);

/** Maps whose keys are the user's. An empty one is no different from none, but an empty value in one counts. */
export const USER_MAPS: ReadonlySet<string> = new Set(
  words(`labels annotations data binaryData stringData matchLabels nodeSelector limits requests hard capacity
    parameters volumeAttributes`),
);

/** Fields that are not pointers in any built-in type, so that the server does not tell their zero value from none. */
const ZERO_IS_ABSENT: ReadonlyMap<string, Json> = new Map<string, Json>([
  ...words(`readOnly hostNetwork hostPID hostIPC stdin stdinOnce tty paused publishNotReadyAddresses globalDefault
    preserveUnknownFields insecureSkipTLSVerify deprecated`).map((name): [string, Json] => [name, false]),
  ...words('initialDelaySeconds minReadySeconds hostPort nodePort').map((name): [string, Json] => [name, 0]),
  ...words(`value subPath workingDir medium priorityClassName serviceAccountName nodeName hostname subdomain host hostIP
    effect operator key prefix name namespace description clusterIP loadBalancerIP volumeName caBundle`).map(
    (name): [string, Json] => [name, ''],
  ),
]);

function quantityTables(): KindTables<DecimalPlaces> {
  const resources = each<DecimalPlaces>('resources.limits.* resources.requests.*', 3);
  const pod = under<DecimalPlaces>('spec', {
    ...resources,
    'overhead.*': 3,
    ...under<DecimalPlaces>(CONTAINERS, { ...resources, 'env.*.valueFrom.resourceFieldRef.divisor': 9 }),
    ...under<DecimalPlaces>('volumes.*', {
      'emptyDir.sizeLimit': 9,
      ...under<DecimalPlaces>('downwardAPI projected.sources.*.downwardAPI', { 'items.*.resourceFieldRef.divisor': 9 }),
      ...under('ephemeral.volumeClaimTemplate.spec', resources),
    }),
  });
  return withPods<DecimalPlaces>(pod, {
    'StatefulSet.apps': under('spec.volumeClaimTemplates.*.spec', resources),
    PersistentVolumeClaim: under('spec', resources),
    PersistentVolume: { 'spec.capacity.*': 3 },
    ResourceQuota: { 'spec.hard.*': 3 },
    LimitRange: under('spec.limits.*', each('max.* min.* default.* defaultRequest.* maxLimitRequestRatio.*', 3)),
    'RuntimeClass.node.k8s.io': { 'overhead.podFixed.*': 9 },
    'HorizontalPodAutoscaler.autoscaling': {
      ...under<DecimalPlaces>('spec.metrics.*.*.target', each('value averageValue', 9)),
      'spec.behavior.*.tolerance': 9,
    },
  });
}

function shapeAt(root: Shape, steps: string[]): Shape {
  let shape = root;
  for (const step of steps) {
    const child: Shape = shape.children.get(step) ?? { typed: true, children: new Map() };
    shape.children.set(step, child);
    shape = child;
  }
  return shape;
}

function compile(): Map<string, Shape> {
  const kinds: Shape = { typed: true, children: new Map() };
  const add = <Value>(tables: KindTables<Value>, note: (shape: Shape, value: Value) => void): void => {
    for (const [kind, table] of Object.entries<Table<Value>>(tables)) {
      for (const [path, value] of Object.entries(table)) note(shapeAt(kinds, [kind, ...path.split('.')]), value);
    }
  };
  add(defaultTables(), (shape, value) => Object.assign(shape, { default: value }));
  add(explicitDefaultTables(), (shape, value) => Object.assign(shape, { default: value, explicit: true }));
  add(quantityTables(), (shape, quantity) => Object.assign(shape, { quantity }));
  // A schema holds free JSON, in `default` and `enum` for example.
  add({ 'CustomResourceDefinition.apiextensions.k8s.io': { 'spec.versions.*': 'schema' } }, (shape, field) =>
    shape.children.set(field, UNTYPED),
  );
  return kinds.children;
}

const CUSTOM: Shape = { typed: false, children: new Map([['metadata', TYPED]]) };
let compiled: Map<string, Shape> | undefined;

/** Whether the API server itself defines the kinds of this group. */
export function isBuiltInGroup(group: string): boolean {
  return BUILT_IN_GROUPS.has(group);
}

export function shapeOf(object: JsonObject): Shape {
  compiled ??= compile();
  const kind = kindNameOf(object);
  return compiled.get(kind) ?? (isBuiltInGroup(kind.split('.').slice(1).join('.')) ? TYPED : CUSTOM);
}

/** The shape of a map's field, or with `*` of a list's items. */
export function childShape(shape: Shape, key: string): Shape {
  return shape.children.get(key) ?? shape.children.get('*') ?? (shape.typed ? TYPED : UNTYPED);
}

/** The value that the server gives the field `key` of `parent` when it is left out. */
export function defaultOf(shape: Shape, key: string, parent: JsonObject, root: JsonObject): Json | undefined {
  const rule = shape.children.get(key)?.default;
  return typeof rule === 'function' ? rule(parent, root) : rule;
}

/** Whether the server drops this value of the field `key`, in a map of this shape that is itself the field `parentKey`. */
export function isDroppedByServer(shape: Shape, parentKey: string, key: string, value: Json): boolean {
  if (!shape.typed) return false;
  if (USER_MAPS.has(parentKey) || parentKey === 'selector') return isEmptyCollection(key, value);
  return value === null || ZERO_IS_ABSENT.get(key) === value || isEmptyCollection(key, value);
}

function isEmptyCollection(key: string, value: Json): boolean {
  if (Array.isArray(value)) return value.length === 0;
  return isJsonObject(value) && USER_MAPS.has(key) && Object.keys(value).length === 0;
}
