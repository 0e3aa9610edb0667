import { repositoryId } from '#core/git/url';
import { namespaceName, parseInput, recordName } from '#core/records';
import { usageError } from '../arguments.ts';
import type { KubeContext } from './kubectl.ts';

export const AUDIT_SOURCES = ['webhook', 'eks', 'none'] as const;

export interface PlanOptions {
  readonly name?: string;
  readonly branch: string;
  readonly path?: string;
  readonly server?: string;
  readonly audit?: (typeof AUDIT_SOURCES)[number];
  readonly sourceNamespace?: readonly string[];
  readonly resources?: readonly string[];
  readonly clusterResources?: readonly string[];
  readonly ageRecipient?: readonly string[];
  readonly appliers?: boolean;
}

/** Everything that `connect` has settled before it changes anything. */
export interface Plan {
  readonly namespace: string;
  /** Of the provider, the target and its rules. */
  readonly name: string;
  readonly context: KubeContext;
  readonly url: string;
  readonly repositoryName: string;
  readonly branch: string;
  readonly path: string;
  readonly audit: (typeof AUDIT_SOURCES)[number];
  /** Empty for all of them. */
  readonly sourceNamespaces: readonly string[];
  readonly resources: readonly string[];
  readonly clusterResources: readonly string[];
  readonly recipients: readonly string[];
  readonly appliers: boolean;
}

const MAX_NAME = 50;

/** A record's name from free text. */
export function slug(text: string): string {
  const dashed = text.toLowerCase().replace(/[^a-z0-9]+/g, '-');
  return dashed.slice(0, MAX_NAME).replace(/^-|-$/g, '');
}

function split(values: readonly string[] = []): string[] {
  return values.flatMap((value) => value.split(',').map((one) => one.trim().toLowerCase())).filter(Boolean);
}

export function planConnection(namespace: string, context: KubeContext, url: string, options: PlanOptions): Plan {
  const name = options.name ?? slug(context.eks?.clusterName ?? context.name);
  if (name === '' || name.length > MAX_NAME) throw usageError(`--name: give one of 1 to ${MAX_NAME} characters`);
  const sourceNamespaces = split(options.sourceNamespace);
  const resources = split(options.resources);
  const isNarrowed = sourceNamespaces.length + resources.length > 0;
  return {
    namespace,
    name: parseInput(recordName, name, '--name'),
    context: options.server ? { ...context, cluster: { ...context.cluster, server: options.server } } : context,
    url,
    repositoryName: slug(repositoryId(url).split('/').at(-1) ?? '') || 'repo',
    branch: options.branch,
    path: options.path ?? `clusters/${name}`,
    audit: options.audit ?? (context.eks ? 'eks' : 'webhook'),
    sourceNamespaces: sourceNamespaces.map((one) => parseInput(namespaceName, one, '--source-namespace')),
    resources: resources.length > 0 ? resources : ['*'],
    clusterResources: split(options.clusterResources ?? (isNarrowed ? [] : ['*'])),
    recipients: options.ageRecipient ?? [],
    appliers: options.appliers === true,
  };
}
