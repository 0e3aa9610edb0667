import { type FieldPath, isJsonObject, itemsAt, type JsonObject } from '#core/data';
import { isUnrequested } from './managed-fields.ts';
import { kindNameOf } from './values.ts';

/** By each node port that the server chose, the Service's port that it serves, or `MOVED` once that has changed. */
export type NodePorts = Readonly<Record<string, number>>;

const MOVED = 0;

/** TCP and UDP can share a number. */
const nodePortOf = ({ nodePort, protocol = 'TCP' }: JsonObject): string => `${nodePort}/${protocol}`;

/**
 * A Service's ports are keyed by number, so whoever changes one comes to own its node port too. Only the previous
 * state then tells that the server chose it.
 */
export function chosenNodePorts(object: JsonObject, before: NodePorts = {}): NodePorts | undefined {
  if (kindNameOf(object) !== 'Service') return undefined;
  const chosen = itemsAt(object, ['spec', 'ports']).flatMap((item): [string, number][] => {
    if (!isJsonObject(item) || item.nodePort === undefined) return [];
    const [nodePort, port] = [nodePortOf(item), Number(item.port)];
    const owned = ['spec', 'ports', item];
    if (isUnrequested(object, [...owned, 'nodePort'], [...owned, 'port'])) return [[nodePort, port]];
    return (before[nodePort] ?? port) === port ? [] : [[nodePort, MOVED]];
  });
  return chosen.length > 0 ? Object.fromEntries(chosen) : undefined;
}

export function nodePortFields(object: JsonObject, before?: NodePorts): FieldPath[] {
  const chosen = chosenNodePorts(object, before) ?? {};
  return itemsAt(object, ['spec', 'ports']).flatMap((item, index) =>
    isJsonObject(item) && Object.hasOwn(chosen, nodePortOf(item)) ? [['spec', 'ports', index, 'nodePort']] : [],
  );
}
