import { generateKeyPairSync, randomBytes } from 'node:crypto';
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { type JsonObject, messageOf } from '#core/data';
import { HttpClient } from '#core/net';
import { kubeconfigFor } from '../token-kubeconfig.ts';
import { loopbackCertificate } from './certificate.ts';
import { freePort, type ServerProcess, startServerProcess } from './server-process.ts';

const ADMINS = ['admin', 'alice', 'bob', 'carol', 'backflow'];
const CONTROLLER_MANAGER = 'system:kube-controller-manager';
const START_ATTEMPTS = 3;

/** Logs every write with its request and response, and nothing else. */
const DEFAULT_AUDIT_POLICY: JsonObject = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  omitStages: ['RequestReceived'],
  rules: [{ level: 'RequestResponse', verbs: ['create', 'update', 'patch', 'delete', 'deletecollection'] }],
};

export interface AuditWebhook {
  readonly url: string;
  readonly caFile: string;
  readonly token: string;
  /** An audit `Policy`, as an object or as YAML. */
  readonly policy?: JsonObject | string;
}

export interface ApiServerOptions {
  /** For keys, kubeconfigs, logs and etcd's data. Each start gives an empty cluster. */
  readonly dir: string;
  /** Cluster admins beside admin, alice, bob, carol and backflow. The user `limited` has no rights. */
  readonly users?: readonly string[];
  readonly audit?: AuditWebhook;
}

export interface ApiServer {
  readonly url: string;
  /** The certificate to trust, as PEM. */
  readonly ca: string;
  token(user: string): string;
  /** A kubeconfig with the certificate and token inline. */
  kubeconfig(user: string): string;
  kubeconfigFile(user: string): string;
  /** Runs the real kube-controller-manager with just these controllers, each under its own service account. */
  startControllers(names: readonly string[]): Promise<Pick<ServerProcess, 'stop'>>;
  stop(): Promise<void>;
}

/** A kubeconfig for one server and one bearer token. `ca` is PEM. */
export function tokenKubeconfig(server: string, ca: string, token: string): string {
  return kubeconfigFor('local', { server, 'certificate-authority-data': Buffer.from(ca).toString('base64') }, token);
}

function writePrivate(dir: string, name: string, text: string): string {
  const file = resolve(dir, name);
  writeFileSync(file, text, { mode: 0o600 });
  return file;
}

function auditFlags(dir: string, { url, caFile, token, policy = DEFAULT_AUDIT_POLICY }: AuditWebhook): string[] {
  const webhook = kubeconfigFor('local', { server: url, 'certificate-authority': resolve(caFile) }, token);
  const policyText = typeof policy === 'string' ? policy : JSON.stringify(policy);
  return [
    `--audit-policy-file=${writePrivate(dir, 'audit-policy.yaml', policyText)}`,
    `--audit-webhook-config-file=${writePrivate(dir, 'audit-webhook.yaml', webhook)}`,
    '--audit-webhook-batch-max-wait=100ms',
    '--audit-webhook-initial-backoff=1s',
  ];
}

function identityFlags(dir: string, admins: readonly string[], tokens: ReadonlyMap<string, string>): string[] {
  const rows = [...tokens].map(([user, token]) => {
    const name = `"${user.replaceAll('"', '""')}"`;
    return `${token},${name},${name}${admins.includes(user) ? ',system:masters' : ''}\n`;
  });
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const keyFile = writePrivate(dir, 'service-account.key', String(privateKey.export({ type: 'sec1', format: 'pem' })));
  return [
    `--token-auth-file=${writePrivate(dir, 'tokens.csv', rows.join(''))}`,
    '--authorization-mode=RBAC',
    '--service-account-issuer=https://kubernetes.default.svc',
    `--service-account-key-file=${keyFile}`,
    `--service-account-signing-key-file=${keyFile}`,
    // No controller makes each namespace's default service account, and pods would be refused without it.
    '--disable-admission-plugins=ServiceAccount',
  ];
}

async function etcdFlags(dir: string, clientUrl: string): Promise<string[]> {
  const peerUrl = `http://127.0.0.1:${await freePort()}`;
  const data = join(dir, 'etcd');
  rmSync(data, { recursive: true, force: true });
  return [
    `--data-dir=${data}`,
    `--listen-client-urls=${clientUrl}`,
    `--advertise-client-urls=${clientUrl}`,
    `--listen-peer-urls=${peerUrl}`,
    `--initial-advertise-peer-urls=${peerUrl}`,
    `--initial-cluster=default=${peerUrl}`,
    '--unsafe-no-fsync',
    '--log-level=warn',
  ];
}

async function launch({ dir, users = [], audit }: ApiServerOptions): Promise<ApiServer> {
  const admins = [...ADMINS, ...users];
  const tokens = new Map(
    [...admins, 'limited', CONTROLLER_MANAGER].map((user) => [user, randomBytes(16).toString('hex')]),
  );
  const { cert, key } = await loopbackCertificate();
  const serving = [
    '--bind-address=127.0.0.1',
    `--tls-cert-file=${writePrivate(dir, 'server.crt', cert)}`,
    `--tls-private-key-file=${writePrivate(dir, 'server.key', key)}`,
  ];
  const port = await freePort();
  const url = `https://127.0.0.1:${port}`;
  const http = new HttpClient({ allowLoopback: true, allowPlainHttp: true }, { ca: cert });
  const processes: ServerProcess[] = [];
  const files = new Map<string, string>();

  async function run(program: string, flags: string[], probes: string[], headers = {}): Promise<ServerProcess> {
    const started = startServerProcess(program, flags, join(dir, `${program}.log`));
    processes.push(started);
    for (const probe of probes) {
      const request = { url: new URL(probe), headers, timeoutMs: 5000, maxResponseBytes: 1 << 20 };
      await started.until(async () => (await http.send(request)).status === 200);
    }
    return started;
  }

  const server: ApiServer = {
    url,
    ca: cert,
    token(user) {
      const token = tokens.get(user);
      if (token === undefined) throw new Error(`the API server has no user ${user}; add it to the option "users"`);
      return token;
    },
    kubeconfig: (user) => tokenKubeconfig(url, cert, server.token(user)),
    kubeconfigFile(user) {
      const name = `${encodeURIComponent(user)}.kubeconfig`;
      // Written once, because a kubectl may be reading it.
      const file = files.get(user) ?? writePrivate(dir, name, server.kubeconfig(user));
      files.set(user, file);
      return file;
    },
    async startControllers(names) {
      const healthPort = await freePort();
      const flags = [
        ...serving,
        `--secure-port=${healthPort}`,
        `--kubeconfig=${server.kubeconfigFile(CONTROLLER_MANAGER)}`,
        `--controllers=${names.join(',')}`,
        '--use-service-account-credentials',
        '--leader-elect=false',
        '--kube-api-qps=200',
      ];
      return run('kube-controller-manager', flags, [`https://127.0.0.1:${healthPort}/healthz`]);
    },
    async stop() {
      http.close();
      await Promise.all(processes.map((started) => started.stop()));
    },
  };

  try {
    const etcdUrl = `http://127.0.0.1:${await freePort()}`;
    await run('etcd', await etcdFlags(dir, etcdUrl), [`${etcdUrl}/health`]);
    const flags = [
      ...serving,
      `--secure-port=${port}`,
      `--etcd-servers=${etcdUrl}`,
      `--cert-dir=${dir}`,
      '--advertise-address=127.0.0.1',
      '--endpoint-reconciler-type=none',
      '--service-cluster-ip-range=10.0.0.0/16',
      ...identityFlags(dir, admins, tokens),
      ...(audit ? auditFlags(dir, audit) : []),
    ];
    const probes = [`${url}/readyz`, `${url}/api/v1/namespaces/default`];
    await run('kube-apiserver', flags, probes, { authorization: `Bearer ${server.token('admin')}` });
    return server;
  } catch (error) {
    await server.stop();
    throw error;
  }
}

/** Starts the real etcd and kube-apiserver from `PATH` on free loopback ports. They end with this process. */
export async function startApiServer(options: ApiServerOptions): Promise<ApiServer> {
  mkdirSync(options.dir, { recursive: true });
  for (let attempt = 1; ; attempt++) {
    try {
      return await launch(options);
    } catch (error) {
      // Another process can take a port between our choosing it and the server's binding it.
      if (attempt === START_ATTEMPTS || !messageOf(error).includes('address already in use')) throw error;
    }
  }
}
