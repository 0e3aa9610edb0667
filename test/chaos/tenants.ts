/** The tenants of the one branch. Each name is a record namespace, its folder, and the cluster namespace that it mirrors. */
export const TENANTS = ['shop', 'team', 'blind', 'claimed', 'odd'];
/** It owns the repository and the provider of the cluster whose events have bodies. */
export const OWNER = 'shop';
/** It has a provider and a route of its own, and none of its events has a body. */
export const BLIND = 'blind';
/** Flux applies its folder. */
export const CLAIMED = 'claimed';
export const ODD = 'odd';

export const USERS = ['alice', 'bob', 'carol'];
/** Makes only requests that change nothing. */
export const IDLE_USER = 'dave';
export const ODD_USERS = ['dev@example.com', 'Zoë <z> "q"; $(id)', 'eve\nBackflow-User: alice'];

export const GRACE_MS = 5000;
export const CANARY = 'canary-5e1f0c7a9b';
/** The key of a claimed ConfigMap that people edit in Git, and never in the cluster. */
export const GIT_KEY = 'fromGit';
export const IMAGE_FILE = 'apps/web.yaml';

/** A second cluster namespace of a tenant, which is deleted and created again. */
export const previewOf = (tenant: string) => `${tenant}-preview`;

export function tenantOf(namespace = '') {
  return TENANTS.find((tenant) => namespace === tenant || namespace === previewOf(tenant));
}

/** An object is known as `resource/namespace/name`. */
export function partsOf(object: string) {
  const [resource = '', namespace = '', name = ''] = object.split('/');
  return { resource, namespace, name, tenant: tenantOf(namespace) };
}

export function collectionPath(resource: string, namespace?: string) {
  const base = resource === 'deployments' ? '/apis/apps/v1' : '/api/v1';
  return `${base}${namespace ? `/namespaces/${namespace}` : ''}/${resource}`;
}

export function objectPath(object: string) {
  const { resource, namespace, name } = partsOf(object);
  return `${collectionPath(resource, namespace)}/${name}`;
}

function numbered(resource: string, tenant: string, count: number, prefix = 'o') {
  return Array.from({ length: count }, (_, index) => `${resource}/${tenant}/${prefix}${index}`);
}

/** The objects that several users edit at once. */
export const SHARED_OBJECTS = [
  ...numbered('configmaps', OWNER, 340),
  ...numbered('deployments', OWNER, 40),
  ...numbered('secrets', OWNER, 2),
  ...numbered('configmaps', 'team', 380),
  ...numbered('deployments', 'team', 30),
  ...numbered('configmaps', BLIND, 190),
  ...numbered('deployments', BLIND, 10),
  ...numbered('configmaps', CLAIMED, 8),
];

/** Deployments that are only scaled, and whose files a person removes. */
export const SCALED_OBJECTS = numbered('deployments', OWNER, 3, 'scaled');

export const imageFile = (tag: number) =>
  `kind: App\nimage: example.com/web:1.${tag} # {"$imagepolicy": "${OWNER}:web"}\n`;

/** A tenant with a repository of its own, whose edits reach `main` through pull requests from the branch `HISTORY`. */
export const REVIEWED = 'reviewed';
export const HISTORY = 'backflow/history';
export const REVIEWED_OBJECTS = numbered('configmaps', REVIEWED, 12);
