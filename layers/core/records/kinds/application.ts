import * as z from 'zod';
import { issueSchema, jsonObjectSchema } from '#core/data';
import { parameters, pathSegment, releaseName, versionConstraint } from './application-fields.ts';
import {
  checked,
  choice,
  fields,
  flag,
  interval,
  list,
  namespaceName,
  recordName,
  reference,
  textMap,
  word,
} from './fields.ts';
import { defineKind } from './kind-definition.ts';

const DRIVER_NAMESPACES = { ArgoCD: 'argocd', Flux: 'flux-system' } as const;

const pointer = checked((input) => (input.startsWith('/') ? undefined : 'must be a JSON pointer, like /spec/replicas'));

const customization = {
  releaseName,
  parameters,
  values: jsonObjectSchema.default({}).describe('Helm values.'),
  namespaceMetadata: fields({ labels: textMap.default({}), annotations: textMap.default({}) })
    .prefault({})
    .describe("For the release's namespace, which is then created if it is missing."),
  ignoreDifferences: list(
    fields({
      group: z.string().max(253).default('').describe('Default: the core group.'),
      kind: word,
      name: word.optional(),
      namespace: namespaceName.optional(),
      jsonPointers: list(pointer).refine((all) => all.length > 0, 'must list at least one pointer'),
    }),
  )
    .default([])
    .describe('Fields that the CD tool must leave alone.'),
};

const hookName = checked((name) =>
  /^[\w-]{1,64}$/.test(name) ? undefined : "must be a Lambda function's name, not an ARN",
).optional();

const access = fields({
  keycloakProviderRef: reference,
  client: word.describe("The client's `clientId`."),
  adminRole: pathSegment.describe('The client role of owners.'),
  userRole: pathSegment.describe('The client role of owners and viewers.'),
}).refine(
  (value) => value.adminRole !== value.userRole,
  'adminRole and userRole must differ, or viewers would be owners',
);

const spec = fields({
  helmApplicationRef: reference.describe('The catalogue entry.'),
  version: versionConstraint.prefault('*').describe('The highest version that meets this is installed.'),
  kubeProviderRef: reference.describe('The cluster that runs the driver.'),
  driver: choice(['ArgoCD', 'Flux']).default('ArgoCD').describe('The CD tool.'),
  driverNamespace: namespaceName.optional().describe('Default: `argocd` or `flux-system`.'),
  project: recordName.optional().describe('The Argo CD project. Default: `default`.'),
  destination: fields({
    name: word.optional().describe("Argo CD's name for it, or for Flux the Secret with its kubeconfig."),
  })
    .prefault({})
    .describe("A remote cluster. Default: the driver's own."),
  namespace: namespaceName.optional().describe("The release's namespace. Default: the version's, else `default`."),
  nameOverride: recordName.optional().describe("Replaces the catalogue entry's name in the CD object's identity."),
  labels: textMap.default({}).describe("Part of the CD object's identity."),
  ...customization,
  overrides: list(fields({ version: versionConstraint, ...customization }))
    .default([])
    .describe('Further customization for the versions that meet a constraint, applied in order.'),
  allowDegraded: flag.default(false).describe('A degraded release counts as ready.'),
  interval: interval.prefault('5m').describe('Time between checks for drift.'),
  hooks: fields({
    postProvision: hookName.describe('Runs after each successful install or change.'),
    preDeprovision: hookName.describe('Must succeed before the release is deleted.'),
  })
    .prefault({})
    .describe("Lambda functions from the stack's `applicationHooks`."),
  deletion: choice(['Foreground', 'Background'])
    .default('Foreground')
    .describe('`Background` asks once for the deletion and does not wait for the cluster.'),
  access: access.optional().describe('The two Keycloak roles that follow the `AccessBinding`s of this application.'),
})
  .refine((value) => value.driver === 'ArgoCD' || !value.project, {
    path: ['project'],
    message: 'applies only to the ArgoCD driver; remove it',
  })
  .transform((value) => ({ ...value, driverNamespace: value.driverNamespace ?? DRIVER_NAMESPACES[value.driver] }));

const installFacts = z.object({
  /** The version that was picked, and the keys of the catalogue entries that it depends on. */
  version: z.string().optional(),
  needs: z.array(z.string()),
  /** That version runs, and its hook has succeeded. */
  ready: z.boolean(),
  /** While it is not ready: a hash of what it is working towards, and since when. */
  pending: z.object({ goal: z.string(), since: z.number() }).optional(),
  /** The groups that it must stay in: to own its release's name, and to keep its dependencies installed. */
  holds: z.array(z.string()),
});

const accessFacts = z.object({
  /** A hash of all that the last comparison rested on, and when the next is due anyway. */
  input: z.string(),
  dueAt: z.number(),
  issue: issueSchema.optional(),
  failures: z.number().optional(),
  /** By each binding's hash, whether its user exists. */
  bindings: z.record(z.string(), z.boolean()),
  /** The groups through which it owns its Keycloak roles. */
  holds: z.array(z.string()),
});

export const Application = defineKind({
  queue: 'provision',
  spec,
  // A change to one of these would mean another CD object, and so the deletion of a running release.
  immutable: [
    'helmApplicationRef',
    'nameOverride',
    'labels',
    'kubeProviderRef',
    'driver',
    'driverNamespace',
    'destination',
  ],
  facts: z.object({ install: installFacts, access: accessFacts.optional() }),
});
