import { expect, it } from 'vitest';
import { actorOf } from '#core/audit';

const account = (name: string) => `system:serviceaccount:tools:${name}`;
const ROLE = 'arn:aws:sts::123456789012:assumed-role/Argo/session-1';

it.each([
  ['Person', { user: 'alice', manager: 'kustomize-controller' }],
  ['Person', { user: 'system:admin' }],
  ['Person', { user: account('kustomize-controller'), impersonator: 'alice' }],
  ['Person', { user: 'deployer', impersonator: 'alice' }],
  ['Person', { user: 'alice', impersonator: account('dashboard'), manager: 'kustomize-controller' }],
  ['Automation', { user: account('ci'), manager: 'helm' }],
  ['Automation', { user: 'system:node:a', manager: 'kustomize-controller' }],
  ['Automation', { user: 'system:kube-controller-manager' }],
  ['Automation', { user: 'eks:addon-manager' }],
  ['Applier', { user: account('argocd-manager') }],
  ['Applier', { user: account('tenant'), impersonator: account('kustomize-controller') }],
  ['Applier', { user: account('remote'), agent: 'kustomize-controller' }],
  ['Applier', { user: 'deployer' }],
  ['Applier', { user: 'kubernetes-admin', arn: ROLE }],
])('finds a %s in %j', (actor, request) => {
  expect(actorOf(request, ['deployer', 'arn:aws:sts::123456789012:assumed-role/Argo/*'])).toBe(actor);
});
