import { type FieldPath, isJsonObject, itemsAt, type JsonObject, sameField, textAt, valueAt } from '#core/data';
import { itemsWhere, keysWhere } from './added-metadata.ts';
import { isUnrequested, type OwnedStep } from './managed-fields.ts';

const ALWAYS_ADDED = ['priority', 'preemptionPolicy', 'overhead', 'ephemeralContainers'];
const TOKEN_VOLUME = /^kube-api-access-[a-z0-9]{5}$/;
const DEFAULT_TOLERATIONS = ['not-ready', 'unreachable'].map((condition) => ({
  key: `node.kubernetes.io/${condition}`,
  operator: 'Exists',
  effect: 'NoExecute',
  tolerationSeconds: 300,
}));

/** A container's name is the proof that ownership was recorded: the pod's creator owns it, and no later patch does. */
function isInjected(pod: JsonObject, path: OwnedStep[]): boolean {
  return itemsAt(pod, ['spec', 'containers']).some(
    (container) => isJsonObject(container) && isUnrequested(pod, path, ['spec', 'containers', container, 'name']),
  );
}

/** Items of a keyed list that were injected: the token's volume and mounts, and whatever no request asked for. */
function injectedItems(pod: JsonObject, path: FieldPath, owned: OwnedStep[]): FieldPath[] {
  return itemsWhere(
    pod,
    path,
    (item) =>
      TOKEN_VOLUME.test(textAt(item, ['name']) ?? '') || (isJsonObject(item) && isInjected(pod, [...owned, item])),
  );
}

/** What is injected into a container, and the requests that the server copied from its limits. */
function addedToContainers(pod: JsonObject, list: string): FieldPath[] {
  return itemsAt(pod, ['spec', list]).flatMap((container, index) => {
    if (!isJsonObject(container)) return [];
    const path = ['spec', list, index];
    const isCopied = (name: string): boolean =>
      sameField(valueAt(container, ['resources', 'requests', name]), valueAt(container, ['resources', 'limits', name]));
    return [
      ...['env', 'volumeMounts'].flatMap((key) => injectedItems(pod, [...path, key], ['spec', list, container, key])),
      ...keysWhere(pod, [...path, 'resources', 'requests'], isCopied),
    ];
  });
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
  added.push(...addedToContainers(pod, 'containers'), ...addedToContainers(pod, 'initContainers'));
  added.push(
    ...itemsWhere(pod, ['spec', 'tolerations'], (item) => DEFAULT_TOLERATIONS.some((one) => sameField(item, one))),
  );
  return added;
}
