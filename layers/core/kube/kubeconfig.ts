import type { RequestOptions } from 'node:https';
import { newClusters, newUsers } from '@kubernetes/client-node/dist/config_types.js';
import { parseDocument } from 'yaml';
import * as z from 'zod';
import { Problem } from '#core/data';
import { tlsProblem } from '#core/net';
import type { Credentials } from './transport.ts';

const MAX_KUBECONFIG_BYTES = 64 * 1024;

/** Its message names fields, and never quotes a value. */
class KubeconfigError extends Problem<'KubeconfigUnsafe' | 'KubeconfigInvalid'> {}

const UNSAFE_FIELDS = {
  exec: 'runs a program; use a service account token, or inCluster for EKS',
  'auth-provider': 'runs a plug-in; use a service account token',
  tokenFile: 'reads a file; put the token in "token"',
  'token-file': 'reads a file; put the token in "token"',
  'client-certificate': 'reads a file; use client-certificate-data (kubectl config view --minify --flatten)',
  'client-key': 'reads a file; use client-key-data (kubectl config view --minify --flatten)',
  'certificate-authority': 'reads a file; use certificate-authority-data (kubectl config view --minify --flatten)',
  'proxy-url': "sends the credential through a proxy; give the API server's own address",
  'insecure-skip-tls-verify': 'turns off TLS verification; use certificate-authority-data',
};

const TLS_PROBLEMS = {
  halfKeyPair: 'needs both client-certificate-data and client-key-data, or neither',
  badCa: 'has certificate-authority-data that is not base64 of a PEM certificate',
  badKeyPair: 'has client-certificate-data and client-key-data that are not base64 of a matching PEM pair',
};

const text = z
  .string()
  .nullish()
  .transform((value) => value?.trim() || undefined);
const headerText = text.refine((value) => value === undefined || /^[ -~]+$/.test(value));
const fields = z.record(z.string(), z.unknown()).nullish();
const name = z.coerce.string();

const documentSchema = z.object({
  'current-context': name.nullish(),
  clusters: z.array(z.object({ name, cluster: fields })).nullish(),
  users: z.array(z.object({ name, user: fields })).nullish(),
  contexts: z.array(z.object({ name, context: z.object({ cluster: name, user: name.nullish() }) })).nullish(),
});

const clusterSchema = z.object({ server: z.string(), 'certificate-authority-data': text, 'tls-server-name': text });

const userSchema = z.object({
  token: headerText,
  'client-certificate-data': text,
  'client-key-data': text,
  username: text,
  password: z.string().nullish(),
  as: headerText,
});

interface Context {
  readonly cluster: z.infer<typeof clusterSchema>;
  readonly user: z.infer<typeof userSchema>;
}

function invalid(problem: string): KubeconfigError {
  return new KubeconfigError('KubeconfigInvalid', `the kubeconfig ${problem}`);
}

function parseAs<Schema extends z.ZodType>(schema: Schema, value: unknown, ...at: string[]): z.infer<Schema> {
  const parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;
  const path = [...at, ...(parsed.error.issues[0]?.path ?? [])].join('.');
  throw invalid(
    path ? `has a missing or invalid ${path}` : 'is not a map; store the text of the file, not its path or base64',
  );
}

function parseYaml(kubeconfig: string): unknown {
  if (Buffer.byteLength(kubeconfig) > MAX_KUBECONFIG_BYTES) {
    throw invalid(
      `is over the limit of ${MAX_KUBECONFIG_BYTES} bytes; keep one context (kubectl config view --minify --flatten)`,
    );
  }
  let line: number | undefined;
  try {
    const document = parseDocument(kubeconfig, { merge: true, logLevel: 'error' });
    if (document.errors.length === 0) return document.toJS();
    line = document.errors[0]?.linePos?.[0].line;
  } catch {
    // Too many aliases or levels. The parser's own message would quote the text.
  }
  throw invalid(`is not valid YAML or JSON${line ? ` at line ${line}` : ''}`);
}

function refuseUnsafe(at: string, entry: z.infer<typeof fields>): void {
  for (const [field, why] of Object.entries(UNSAFE_FIELDS)) {
    if (entry?.[field]) throw new KubeconfigError('KubeconfigUnsafe', `the kubeconfig's ${at}.${field} ${why}`);
  }
}

function decode(data: string | undefined): Buffer | undefined {
  return data === undefined ? undefined : Buffer.from(data, 'base64');
}

function checkConnection({ cluster, user }: Context): void {
  const url = URL.canParse(cluster.server) ? new URL(cluster.server) : undefined;
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password || /[?#]/.test(url.href)) {
    throw invalid('has a server that is not of the form https://host[:port][/path]');
  }
  const problem = tlsProblem({
    ca: decode(cluster['certificate-authority-data']),
    cert: decode(user['client-certificate-data']),
    key: decode(user['client-key-data']),
  });
  if (problem) throw invalid(TLS_PROBLEMS[problem]);
}

function readContext(kubeconfig: string): Context {
  const document = parseAs(documentSchema, parseYaml(kubeconfig));
  const { clusters, users, contexts, 'current-context': current } = document;
  for (const [index, entry] of (clusters ?? []).entries()) refuseUnsafe(`clusters[${index}].cluster`, entry.cluster);
  for (const [index, entry] of (users ?? []).entries()) refuseUnsafe(`users[${index}].user`, entry.user);

  const context = contexts?.find((entry) => (current ? entry.name === current : contexts.length === 1))?.context;
  if (!context) throw invalid('has no current-context that names one of its contexts');
  const cluster = clusters?.find((entry) => entry.name === context.cluster);
  const user = users?.find((entry) => entry.name === context.user);
  if (!cluster) throw invalid('lacks the cluster that its context names');
  if (!user && context.user) throw invalid('lacks the user that its context names');
  const unsupported = ['as-groups', 'as-uid', 'as-user-extra'].find((field) => user?.user?.[field]);
  if (unsupported) throw invalid(`has ${unsupported}, which is not supported; impersonate with "as" alone`);

  const selected = {
    cluster: parseAs(clusterSchema, cluster.cluster, 'cluster'),
    user: parseAs(userSchema, user?.user ?? {}, 'user'),
  };
  checkConnection(selected);
  return selected;
}

/** Throws `KubeconfigError` unless the kubeconfig is usable, and every entry in it is self-contained and verifies TLS. */
export function checkKubeconfig(kubeconfig: string): void {
  readContext(kubeconfig);
}

/** The library would run any command and read any file that a kubeconfig names, so it gets only our schemas' fields. */
export async function kubeconfigCredentials(kubeconfig: string): Promise<Credentials> {
  const { cluster, user } = readContext(kubeconfig);
  const { KubeConfig } = await import('@kubernetes/client-node/dist/config.js');
  const config = new KubeConfig();
  const server = new URL(cluster.server).href.replace(/\/+$/, '');
  config.loadFromOptions({
    // The library refuses `http:`, but that is for the network policy to decide.
    clusters: newClusters([{ name: 'cluster', cluster: { ...cluster, server: server.replace(/^http:/, 'https:') } }]),
    users: newUsers([{ name: 'user', user: { ...user, password: user.password ?? '' } }]),
    contexts: [{ name: 'context', cluster: 'cluster', user: 'user' }],
    currentContext: 'context',
  });
  const options: RequestOptions = {};
  await config.applyToHTTPSOptions(options);
  const headers = Object.fromEntries(Object.entries(options.headers ?? {}).map(([key, value]) => [key, String(value)]));
  if (options.auth) headers.Authorization ??= `Basic ${Buffer.from(options.auth).toString('base64')}`;
  const { ca, cert, key, servername } = options;
  const tls = {
    ca,
    ...(Buffer.isBuffer(cert) && Buffer.isBuffer(key) && { cert, key }),
    ...(servername && { servername }),
  };
  const advice = 'the cluster does not accept the credential; store a kubeconfig with a valid one';
  return { server, tls, headers, advice };
}
