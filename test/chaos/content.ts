import { createHash } from 'node:crypto';
import type { Resource } from '../support/appliers/controller.ts';
import { GIT_KEY } from './tenants.ts';

// The checker's own idea of when a document and an object are equal. It knows only the types that the campaign uses.

const SET_BY_SERVER = ['uid', 'resourceVersion', 'generation', 'creationTimestamp', 'managedFields'];
const SET_BY_CONTROLLERS = /^(deployment\.kubernetes\.io\/revision|kustomize\.toolkit\.fluxcd\.io\/name(space)?)$/;
const DEFAULTS = new Map(
  Object.entries({
    progressDeadlineSeconds: '600',
    revisionHistoryLimit: '10',
    strategy: '{"rollingUpdate":{"maxSurge":"25%","maxUnavailable":"25%"},"type":"RollingUpdate"}',
    dnsPolicy: '"ClusterFirst"',
    restartPolicy: '"Always"',
    schedulerName: '"default-scheduler"',
    terminationGracePeriodSeconds: '30',
    imagePullPolicy: '"IfNotPresent"',
    terminationMessagePath: '"/dev/termination-log"',
    terminationMessagePolicy: '"File"',
    type: '"Opaque"',
  }),
);

/** JSON with sorted keys, and without nulls, empty maps, defaults and what controllers add. */
function canonical(value: Resource): string {
  if (Array.isArray(value)) return `[${value.map(canonical).join()}]`;
  if (typeof value !== 'object' || value === null) return JSON.stringify(value ?? null);
  const fields = Object.keys(value)
    .sort()
    .flatMap((key) => {
      const text = canonical(value[key]);
      const isNoise = text === 'null' || text === '{}' || DEFAULTS.get(key) === text || SET_BY_CONTROLLERS.test(key);
      return isNoise ? [] : `${JSON.stringify(key)}:${text}`;
    });
  return `{${fields.join()}}`;
}

/** All that a user can set in an object. */
export function wholeText({ status: _status, metadata, ...rest }: Resource) {
  const own = Object.entries(metadata ?? {}).filter(([key]) => !SET_BY_SERVER.includes(key));
  return canonical({ ...rest, metadata: Object.fromEntries(own) });
}

export function objectOf({ kind, metadata }: Resource) {
  return `${String(kind).toLowerCase()}s/${metadata?.namespace}/${metadata?.name}`;
}

/** Enough of a state to recognise it. */
export interface Content {
  /** Of the whole object, but for `replicas` and the key that people edit in Git. */
  hash: string;
  replicas?: number;
  /** Of the requests whose lines it holds. */
  marks: number[];
}

export function contentOf(object: Resource): Content {
  const { replicas, ...spec } = object.spec ?? {};
  const { [GIT_KEY]: _fromGit, ...data } = object.data ?? {};
  const text = wholeText({ ...object, spec, data });
  const marks = [...text.matchAll(/[":]mark-(\d+)"/g)].map(([, mark]) => Number(mark));
  return {
    hash: createHash('md5').update(text).digest('base64'),
    replicas,
    marks: replicas === undefined ? marks : [...marks, replicas],
  };
}
