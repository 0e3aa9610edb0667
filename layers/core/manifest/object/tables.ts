import { words } from './values.ts';

/** Values by dotted path, where `*` stands for every item of a list or value of a map. */
export type Table<Value> = Record<string, Value>;

/** Tables by kind, as `kindName` spells it. */
export type KindTables<Value> = Record<string, Table<Value>>;

/** Repeats a table below each of the space-separated `prefixes`. */
export function under<Value>(prefixes: string, table: Table<Value>): Table<Value> {
  return Object.fromEntries(
    words(prefixes).flatMap((prefix) => Object.entries(table).map(([path, value]) => [`${prefix}.${path}`, value])),
  );
}

/** Gives one value to each of the space-separated `paths`. */
export function each<Value>(paths: string, value: Value): Table<Value> {
  return Object.fromEntries(words(paths).map((path) => [path, value]));
}

/** Where each built-in kind has its pod template. */
export const POD_TEMPLATES: ReadonlyMap<string, string> = new Map([
  ['PodTemplate', 'template'],
  ['ReplicationController', 'spec.template'],
  ['Deployment.apps', 'spec.template'],
  ['ReplicaSet.apps', 'spec.template'],
  ['StatefulSet.apps', 'spec.template'],
  ['DaemonSet.apps', 'spec.template'],
  ['Job.batch', 'spec.template'],
  ['CronJob.batch', 'spec.jobTemplate.spec.template'],
]);

export const CONTAINERS = 'containers.* initContainers.*';

/** Adds a pod's table (`metadata` and `spec`) to Pod and to each kind with a pod template. A kind's own values win. */
export function withPods<Value>(pod: Table<Value>, kinds: KindTables<Value>): KindTables<Value> {
  const all: KindTables<Value> = { ...kinds, Pod: { ...pod, ...kinds.Pod } };
  for (const [kind, template] of POD_TEMPLATES) all[kind] = { ...under(template, pod), ...kinds[kind] };
  return all;
}
