import type { IncomingHttpHeaders } from 'node:http';
import * as z from 'zod';
import { tryReading, typeName } from '#core/data';
import { type Address, apiVersionOf, describeCall } from './api-path.ts';
import { KubeError, type KubeErrorReason } from './kube-error.ts';

const MAX_QUOTED_LENGTH = 600;

export interface Reply {
  readonly status: number;
  readonly headers: IncomingHttpHeaders;
  readonly text: string;
}

const statusSchema = z.object({
  kind: z.literal('Status'),
  reason: z.string().optional(),
  message: z.string().default(''),
  details: z.object({ name: z.string().optional(), retryAfterSeconds: z.number().optional() }).nullish(),
});
type Status = z.infer<typeof statusSchema>;

type Diagnosis = [reason: KubeErrorReason, advice?: string];

function retryAfterOf({ headers }: Reply, status: Status | undefined): number | undefined {
  const header = headers['retry-after'];
  const seconds = header === undefined ? status?.details?.retryAfterSeconds : Number(header);
  if (seconds === undefined) return undefined;
  // `Retry-After` is a number of seconds or a date.
  const wait = Number.isNaN(seconds) ? Date.parse(header ?? '') - Date.now() : seconds * 1000;
  return Number.isFinite(wait) ? Math.max(0, wait) : undefined;
}

function rbacToAdd({ verb, type, namespace, path }: Address): string {
  if (!type) return `bind a ClusterRole with {nonResourceURLs: ["${path}"], verbs: ["${verb}"]} to Backflow's user`;
  const role = namespace ? `Role in ${namespace}` : 'ClusterRole';
  const rule = `{apiGroups: ["${type.group}"], resources: ["${type.resource}"], verbs: ["${verb}"]}`;
  return `bind a ${role} with ${rule} to Backflow's user`;
}

function diagnose(address: Address, reply: Reply, status: Status | undefined, credentialAdvice: string): Diagnosis {
  const code = reply.status;
  const serverText = status?.message ?? '';
  if (code === 401 || (code === 403 && serverText.includes('User "system:anonymous"')))
    return ['Unauthorized', credentialAdvice];
  if (code === 403) {
    // Admission refuses writes with 403 too, and no role helps with that.
    const byRbac = address.verb === 'get' || address.verb === 'list' || / cannot \w+ resource /.test(serverText);
    return ['Forbidden', byRbac ? rbacToAdd(address) : undefined];
  }
  if (code === 404 && status?.reason === 'NotFound' && status.details?.name) return ['NotFound'];
  // A gateway's 404 must not read as a removed type. The API server's has a Status, or at least its Audit-Id header.
  if (code === 404 && address.type && (status || reply.headers['audit-id'])) {
    return ['TypeNotFound', `the cluster does not serve ${address.type.resource} in ${apiVersionOf(address.type)}`];
  }
  if (code === 409) return ['Conflict'];
  if (code === 410) return ['Expired', 'start the list again'];
  if (code === 429) return ['Throttled', "try later, or give Backflow's user a FlowSchema with more room"];
  if (code >= 500) return ['ServerError'];
  if (code >= 400 && code !== 404 && status) return ['Invalid'];
  return ['BadResponse', "check that the server address is the Kubernetes API's own"];
}

/** The error for a reply that is not a 2xx. `credentialAdvice` says what to do about a refused credential. */
export function errorForReply(address: Address, reply: Reply, credentialAdvice: string): KubeError {
  const status = statusSchema.safeParse(tryReading((): unknown => JSON.parse(reply.text))).data;
  const [reason, advice] = diagnose(address, reply, status, credentialAdvice);
  // A validation message can quote what was sent.
  const sentSecret = address.type && typeName(address.type) === 'secrets' && ['create', 'patch'].includes(address.verb);
  const serverText = (sentSecret ? status?.reason : status?.message)?.slice(0, MAX_QUOTED_LENGTH);
  const message = `cannot ${describeCall(address)}: HTTP ${reply.status}${serverText ? `, ${serverText}` : ''}`;
  return new KubeError(reason, advice ? `${message}; ${advice}` : message, {
    status: reply.status,
    retryAfterMs: retryAfterOf(reply, status),
    missingName: reason === 'NotFound' ? status?.details?.name : undefined,
  });
}
