import { type TypeRef, typeName } from '#core/data';
import { KubeError } from './kube-error.ts';

/** A type at one version. */
export interface ApiResource extends TypeRef {
  readonly version: string;
}

/** What a call addresses: a collection, an object, or a non-resource path such as `/version`. */
export interface Address {
  readonly path: string;
  readonly verb: string;
  readonly type?: ApiResource;
  readonly namespace?: string;
  readonly name?: string;
}

/** `v1` or `apps/v1`. */
export function apiVersionOf(type: Pick<ApiResource, 'group' | 'version'>): string {
  return type.group ? `${type.group}/${type.version}` : type.version;
}

/**
 * Refuses what encoding cannot make safe: URL parsers resolve encoded dots, and the API server routes on the decoded
 * path, so `x%2Fproxy` is a subresource. No object can have such a name.
 */
function segment(text: string): string {
  if (/^\.{0,2}$|[/%]|\p{Surrogate}/u.test(text)) {
    const shown = JSON.stringify(text.slice(0, 100));
    const rule = 'which cannot be empty, "." or "..", or hold / or %';
    throw new KubeError('Invalid', `${shown} is not a Kubernetes name, ${rule}`);
  }
  return encodeURIComponent(text);
}

export function groupVersionPath(group: string, version: string): string {
  return group ? `/apis/${segment(group)}/${segment(version)}` : `/api/${segment(version)}`;
}

/** An empty namespace is cluster scope, or all namespaces; no name is the collection. */
export function addressOf(verb: string, type: ApiResource, namespace: string, name?: string): Address {
  const scope = namespace ? `/namespaces/${segment(namespace)}` : '';
  const object = name === undefined ? '' : `/${segment(name)}`;
  const path = `${groupVersionPath(type.group, type.version)}${scope}/${segment(type.resource)}${object}`;
  return { path, verb, type, namespace, name };
}

/** The call in words, to follow "cannot". */
export function describeCall({ verb, type, namespace, name, path }: Address): string {
  if (!type) return `${verb} ${path}`;
  const object = name === undefined ? '' : ` ${JSON.stringify(name)}`;
  return `${verb} ${typeName(type)}${object}${namespace ? ` in namespace ${JSON.stringify(namespace)}` : ''}`;
}
