import {
  type FieldPath,
  isJsonObject,
  itemsAt,
  type Json,
  type JsonObject,
  keysOf,
  sameField,
  sameJson,
  textAt,
  valueAt,
} from '#core/data';
import { isUnrequested, type OwnedStep } from './managed-fields.ts';
import { member } from './values.ts';

const ALWAYS_ADDED = ['priority', 'preemptionPolicy', 'overhead', 'ephemeralContainers'];
const TOKEN_VOLUME = /^kube-api-access-[a-z0-9]{5}$/;

/** A container's name is the proof that ownership was recorded: the pod's creator owns it, and no later patch does. */
function isInjected(pod: JsonObject, path: OwnedStep[]): boolean {
  return itemsAt(pod, ['spec', 'containers']).some(
    (container) => isJsonObject(container) && isUnrequested(pod, path, ['spec', 'containers', container, 'name']),
  );
}

function isDefaultToleration(toleration: Json): boolean {
  return ['node.kubernetes.io/not-ready', 'node.kubernetes.io/unreachable'].some((key) =>
    sameJson(toleration, { key, operator: 'Exists', effect: 'NoExecute', tolerationSeconds: 300 }),
  );
}

/** Items of a keyed list that were injected: the token's volume and mounts, and whatever no request asked for. */
function injectedItems(pod: JsonObject, path: FieldPath, owned: OwnedStep[]): FieldPath[] {
  return itemsAt(pod, path).flatMap((item, index) => {
    const injected =
      TOKEN_VOLUME.test(textAt(item, ['name']) ?? '') || (isJsonObject(item) && isInjected(pod, [...owned, item]));
    return injected ? [[...path, index]] : [];
  });
}

function addedToContainer(pod: JsonObject, list: string, container: Json, index: number): FieldPath[] {
  if (!isJsonObject(container)) return [];
  const path = ['spec', list, index];
  const requests = valueAt(container, ['resources', 'requests']);
  const copied = keysOf(requests).filter((name) =>
    sameField(member(requests, name), valueAt(container, ['resources', 'limits', name])),
  );
  return [
    ...['env', 'volumeMounts'].flatMap((key) => injectedItems(pod, [...path, key], ['spec', list, container, key])),
    ...copied.map((name) => [...path, 'resources', 'requests', name]),
  ];
}

/** What admission and the scheduler add to a Pod. Pod templates get none of it. */
export function addedToPod(pod: JsonObject): FieldPath[] {
  const added: FieldPath[] = ALWAYS_ADDED.map((field) => ['spec', field]);
  for (const field of ['serviceAccountName', 'serviceAccount']) {
    if (textAt(pod, ['spec', field]) === 'default') added.push(['spec', field]);
  }
  if (isInjected(pod, ['spec', 'nodeName'])) added.push(['spec', 'nodeName']);
  for (const list of ['containers', 'initContainers', 'volumes', 'imagePullSecrets']) {
    added.push(...injectedItems(pod, ['spec', list], ['spec', list]));
  }
  for (const list of ['containers', 'initContainers']) {
    added.push(...itemsAt(pod, ['spec', list]).flatMap((item, index) => addedToContainer(pod, list, item, index)));
  }
  itemsAt(pod, ['spec', 'tolerations']).forEach((toleration, index) => {
    if (isDefaultToleration(toleration)) added.push(['spec', 'tolerations', index]);
  });
  return added;
}
