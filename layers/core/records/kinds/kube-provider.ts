import * as z from 'zod';
import { issueSchema, MINUTE, parseDuration, SECOND } from '#core/data';
import {
  accessFrom,
  duration,
  fields,
  flag,
  localReference,
  matching,
  positiveNumber,
  quoteValue,
  word,
} from './fields.ts';
import { defineKind } from './kind-definition.ts';
import { seenRequestSchema } from './seen-request.ts';

const DEFAULT_INTERVAL = 5 * MINUTE;

/** A bad interval must not stop a cluster's inventory, so it falls back with a diagnostic. */
function readInterval(value: unknown): { milliseconds: number; diagnostic?: string } {
  if (value === undefined) return { milliseconds: DEFAULT_INTERVAL };
  const milliseconds = typeof value === 'string' ? parseDuration(value.trim()) : undefined;
  if (milliseconds) return { milliseconds: Math.max(milliseconds, SECOND) };
  const diagnostic = `spec.inventory.interval: ${quoteValue(value)} is not a positive duration, so 5m is used; write it like 30s or 10m`;
  return { milliseconds: DEFAULT_INTERVAL, diagnostic };
}

const spec = fields({
  secretRef: localReference
    .optional()
    .describe('A secret whose key `kubeconfig`, `value` or `value.yaml` reaches the cluster.'),
  inCluster: fields({
    clusterName: matching(
      /^[A-Za-z0-9][\w-]{0,99}$/,
      'must be the name of an EKS cluster, not its ARN or address',
    ).describe('The name of an EKS cluster.'),
    region: matching(/^[a-z]{2,4}(-[a-z]+){1,3}-\d+$/, 'must be an AWS region, such as eu-west-1')
      .optional()
      .describe("Default: the installation's."),
    roleArn: matching(/^arn:[a-z-]+:iam::\d{12}:role\/[!-~]+$/, 'must be like arn:aws:iam::123456789012:role/name')
      .optional()
      .describe('A role to assume first.'),
  })
    .optional()
    .describe("Use the installation's own IAM identity. The stack must list this provider."),
  client: fields({
    qps: positiveNumber.optional().describe('Calls a second.'),
    burst: positiveNumber
      .refine(Number.isInteger, 'must be a whole number')
      .optional()
      .describe('Calls at once above that rate.'),
  })
    .optional()
    .describe('Limits the calls made with a kubeconfig.'),
  audit: fields({
    secretRef: localReference
      .optional()
      .describe(
        "A secret with the webhook's `token`, and during a rotation `previousToken` or `nextToken`. Not needed for EKS logs.",
      ),
    route: matching(/^[A-Za-z0-9][\w.-]{0,319}$/, 'must be letters, digits, ".", "_" and "-"')
      .optional()
      .describe('The last segment of the audit URL. Default: `<namespace>.<name>`.'),
    grace: duration.optional().describe('How long to wait for an event that is missing. Default: 2m, or 10m on EKS.'),
    userExtra: fields({
      name: word.optional().describe("The key that holds a user's display name."),
      email: word.optional().describe("The key that holds a user's mail address."),
    })
      .optional()
      .describe(
        "Keys of an event's `user.extra` from which authors are named. Only the identity provider may set them.",
      ),
  })
    .optional()
    .describe('Leave out for a cluster that sends no audit events.'),
  inventory: fields({
    interval: z.unknown().transform(readInterval).prefault(undefined).describe('Time between cycles. Default: 5m.'),
  }).prefault({}),
  defaultDestination: fields({
    server: word.describe('The address, or on EKS the ARN, under which Argo CD has this cluster registered.'),
  })
    .optional()
    .describe(
      'Where Argo CD installs an `Application` with no `destination`. Default: `https://kubernetes.default.svc`.',
    ),
  accessFrom,
  allowCrossNamespace: fields({
    sources: flag.default(false).describe('Outsiders may mirror any namespace, and cluster-scoped types.'),
    appliers: flag.default(false).describe('Outsiders may claim appliers in any namespace, and install applications.'),
  }).prefault({}),
})
  .refine((value) => !value.secretRef !== !value.inCluster, 'set exactly one of secretRef and inCluster')
  .refine((value) => !(value.client && value.inCluster), {
    path: ['client'],
    message: 'client.qps and client.burst apply only to a kubeconfig; remove them beside inCluster',
  });

export const KubeProvider = defineKind({
  spec,
  immutable: ['secretRef', 'inCluster'],
  facts: z.object({
    /** Why the provider may not be used. */
    invalid: issueSchema.optional(),
    /** Why its credential is not even tried. */
    refused: issueSchema.optional(),
    /** Changes when its credential does. */
    credential: z.string().optional(),
    request: seenRequestSchema.optional(),
  }),
});
