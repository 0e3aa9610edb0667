import { mkdirSync, symlinkSync } from 'node:fs';
import { connect } from 'node:net';
import { networkInterfaces } from 'node:os';
import { join, resolve } from 'node:path';
import { freePort, type ServerProcess, startServerProcess } from '../../../lib/local/server-process.ts';
import { serveHttps } from '../loopback-https.ts';
import { ARGO_USER } from './argocd.ts';
import { clientOf, type Resource, type Stage } from './controller.ts';
import { FLUX_USER } from './flux.ts';
import { HELM_USER } from './helm-controller.ts';

/** The folder with the real controllers, if they are to run in place of the stand-ins. */
export const REAL_CONTROLLERS = process.env.BACKFLOW_TEST_CONTROLLERS && resolve(process.env.BACKFLOW_TEST_CONTROLLERS);

const isListening = (port: number) =>
  new Promise<boolean>((answer) => {
    const socket = connect(port, '127.0.0.1', () => {
      socket.destroy();
      answer(true);
    }).on('error', () => answer(false));
  });

/** The commit that a controller is about to apply, if its write of an applier's status shows that. */
function commitAboutToApply(before: Resource, after: Resource): string | undefined {
  const phaseOf = ({ status }: Resource) =>
    status?.conditions?.find(({ type }: Resource) => type === 'Reconciling')?.message ?? '';
  if (after.kind === 'Kustomization')
    return phaseOf(before) === phaseOf(after) ? undefined : /^Detecting drift .*sha1:(\w+)/.exec(phaseOf(after))?.[1];
  const isRunning = ({ status }: Resource) => status?.operationState?.phase === 'Running';
  return isRunning(after) && !isRunning(before) ? (after.operation?.sync.revision ?? '') : undefined;
}

/** Serves the stage's `gates` and `applies` from an admission webhook on the appliers' status. */
async function watchApplies(stage: Stage) {
  const server = await serveHttps(async (_request, body, response) => {
    const { request, ...review } = JSON.parse(body.toString());
    const commit = commitAboutToApply(request.oldObject, request.object);
    if (commit !== undefined) {
      await stage.gates.get(request.namespace)?.();
      stage.applies.push({ namespace: request.namespace, name: request.name, commit });
    }
    response.setHeader('content-type', 'application/json');
    response.end(JSON.stringify({ ...review, response: { uid: request.uid, allowed: true } }));
  });
  const resources = ['kustomizations/status', 'applications'];
  const webhook = {
    name: 'applies.example.com',
    clientConfig: { url: server.url, caBundle: Buffer.from(server.ca).toString('base64') },
    rules: [{ operations: ['UPDATE'], apiGroups: ['*'], apiVersions: ['*'], resources }],
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
    timeoutSeconds: 30,
  };
  const path = '/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations';
  await clientOf(stage.api, 'admin', 'test-client')('POST', path, {
    metadata: { name: 'applies' },
    webhooks: [webhook],
  });
  return server.stop;
}

/** Runs Flux's and Argo CD's own controllers against the stage's API server. Gives the function that stops them. */
export async function startRealControllers(stage: Stage, folder: string) {
  if (Object.values(networkInterfaces()).some((addresses) => addresses?.some(({ internal }) => !internal)))
    throw new Error("Argo CD's metrics listen on every interface; run these tests with npm run test:controllers");
  const { api } = stage;
  const dir = join(api.dir, 'controllers');
  mkdirSync(join(dir, 'artifacts'), { recursive: true });
  const processes: ServerProcess[] = [];
  const [redis, repoServer, storage] = [await freePort(), await freePort(), await freePort()];
  const local = (port: number) => `127.0.0.1:${port}`;

  async function run(name: string, command: string[], port: number, env: Record<string, string> = {}) {
    const settings = Object.entries({ HOME: dir, TMPDIR: dir, ...env }).map((pair) => pair.join('='));
    const started = startServerProcess('env', [...settings, ...command], join(dir, `${name}.log`));
    processes.push(started);
    await started.until(() => isListening(port));
  }

  async function flux(name: string, user: string, ...flags: string[]) {
    const health = await freePort();
    const common = ['--metrics-addr=0', `--health-addr=${local(health)}`, '--requeue-dependency=1s', '--concurrent=8'];
    await run(name, [join(folder, name), ...common, ...flags], health, { KUBECONFIG: api.kubeconfigFile(user) });
  }

  /** Argo CD is one program, whose name decides what it is and becomes its user agent. */
  function argo(name: string, port: number, ...flags: string[]) {
    symlinkSync(join(folder, 'argocd'), join(dir, name));
    return run(name, [join(dir, name), `--redis=${local(redis)}`, ...flags], port, {
      KUBECONFIG: api.kubeconfigFile(ARGO_USER),
      PATH: `${process.env.PATH}:${folder}`,
      ARGOCD_FAKE_IN_CLUSTER: 'true',
      ARGOCD_GPG_ENABLED: 'false',
      ARGOCD_PLUGINSOCKFILEPATH: join(dir, 'artifacts'),
      ARGOCD_SSH_DATA_PATH: dir,
      ARGOCD_TLS_DATA_PATH: dir,
    });
  }

  const stopWatching = await watchApplies(stage);
  const stop = () => Promise.all([...processes.map((started) => started.stop()), stopWatching()]);
  try {
    await run('redis', ['redis-server', '--bind', '127.0.0.1', '--port', `${redis}`, '--save', ''], redis);
    const metrics = await freePort();
    await Promise.all([
      flux(
        'source-controller',
        'admin',
        `--storage-path=${join(dir, 'artifacts')}`,
        `--storage-addr=${local(storage)}`,
        `--storage-adv-addr=${local(storage)}`,
      ),
      flux('kustomize-controller', FLUX_USER, '--no-remote-bases'),
      flux('helm-controller', HELM_USER),
      argo(
        'argocd-repo-server',
        repoServer,
        '--address=127.0.0.1',
        `--port=${repoServer}`,
        '--metrics-address=127.0.0.1',
        `--metrics-port=${await freePort()}`,
        '--disable-tls',
        '--client-ca-path=',
        '--revision-cache-expiration=1s',
      ),
      argo(
        'argocd-application-controller',
        metrics,
        '--namespace=argocd',
        '--application-namespaces=*',
        `--metrics-port=${metrics}`,
        `--repo-server=${local(repoServer)}`,
        '--repo-server-plaintext',
      ),
    ]);
    return stop;
  } catch (error) {
    await stop();
    throw error;
  }
}
