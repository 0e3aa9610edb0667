import { join } from 'node:path';
import { shellLine } from '../cli/output/shell.ts';
import { startApiServer } from '../local/api-server.ts';
import { NAMESPACE, type StartCluster } from './cluster.ts';

const COMMANDS = [
  ['alice', 'create', 'configmap', 'settings', '--from-literal=banner=Welcome'],
  ['alice', 'create', 'deployment', 'web', '--image=nginx:1.27'],
  ['bob', 'patch', 'configmap', 'settings', '-p', '{"data":{"banner":"Sale"}}'],
  ['bob', 'scale', 'deployment', 'web', '--replicas=3'],
  ['alice', 'set', 'image', 'deployment/web', 'nginx=nginx:1.28'],
] as const;
const GUEST = 'carol';

/** A real API server that posts its own audit events, changed with kubectl. */
export const startLiveCluster: StartCluster = async (demoRun, audit) => {
  const dir = join(demoRun.dir, 'cluster');
  const api = demoRun.stopAtEnd(await startApiServer({ dir, audit }));
  const kubectl = (user: string, args: readonly string[]): Promise<string> =>
    demoRun.run('kubectl', [
      `--kubeconfig=${api.kubeconfigFile(user)}`,
      `--cache-dir=${dir}`,
      '-n',
      NAMESPACE,
      ...args,
    ]);
  await kubectl('admin', ['create', 'namespace', NAMESPACE]);
  return {
    kubeconfig: api.kubeconfig('backflow'),
    changes: COMMANDS.map(([user, ...args]) => ({
      user,
      description: shellLine('kubectl', ...args),
      make: () => kubectl(user, args),
    })),
    guest: { user: GUEST, kubeconfigFile: api.kubeconfigFile(GUEST) },
  };
};
