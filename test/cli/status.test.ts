import { expect, it, onTestFinished } from 'vitest';
import { specHash, toAttribute } from '#core/records';
import { serveAws } from './fake-aws.ts';
import { cells, run } from './run.ts';

function stored(id: string, states: Record<string, 'True' | 'False'>, fields = {}) {
  const why = { reason: 'Unreachable', message: 'no answer', observedGeneration: 1, lastTransitionTime: '' };
  const conditions = Object.entries(states).map(([type, status]) => ({ type, status, ...why }));
  const status = { ...fields, observedGeneration: 1, observedSpecHash: specHash({}), conditions };
  return toAttribute({ namespace: 'shop', id, spec: {}, status }).M;
}

it('shows whether each claim is bound and held, and a problem once however many conditions have it', async () => {
  const Items = [
    stored('FluxClaim/apps', { Ready: 'True', Bound: 'True', Held: 'False' }),
    stored('KubeProvider/prod', { Ready: 'False', Reachable: 'False' }),
  ];
  const aws = await serveAws(() => ({ status: 200, body: JSON.stringify({ Items }) }));
  onTestFinished(aws.stop);
  const { stdout } = await run('status --installation backflow', { clientConfig: aws.clientConfig });
  expect(cells(stdout).slice(3)).toEqual([
    ['CLAIM', 'READY', 'KIND', 'BOUND', 'HELD'],
    ['shop/apps', 'True', 'FluxClaim', 'True', 'False'],
    [''],
    ['PROBLEMS'],
    ['KubeProvider shop/prod: Unreachable: no answer'],
  ]);
});

it('lists open proposals and rejected drift', async () => {
  const url = (number: number) => `https://git.example.com/shop/live/pulls/${number}`;
  const proposal = { branch: 'history-proposal-bo', authors: ['bo'], objects: ['ConfigMap shop/a'], objectCount: 1 };
  const proposals = [{ ...proposal, url: url(2), authors: ['ann\u001b[2J', 'bo', 'cy'], objectCount: 30 }, proposal];
  const rejected = { count: 3, objects: [{ object: 'Deployment shop/web', url: url(1) }] };
  const pullRequest = (number: number, state: string) => ({ pullRequest: { number, url: url(number), state } });
  const Items = [
    stored('GitTarget/live', { Ready: 'True' }, { proposals, rejected }),
    stored('ImageUpdateAutomation/images', { Ready: 'True' }, pullRequest(3, 'open')),
    stored('ImageUpdateAutomation/done', { Ready: 'True' }, pullRequest(4, 'merged')),
  ];
  const aws = await serveAws(() => ({ status: 200, body: JSON.stringify({ Items }) }));
  onTestFinished(aws.stop);
  const { stdout } = await run('status --installation backflow', { clientConfig: aws.clientConfig });
  expect(cells(stdout).slice(3, -2)).toEqual([
    ['PROPOSAL', 'FOR', 'BY', 'SINCE', 'CHANGES'],
    [
      url(2),
      'shop/live',
      expect.stringMatching(/^ann\\\S+2J, bo and 1 more$/),
      'never',
      'ConfigMap shop/a and 29 more',
    ],
    ['history-proposal-bo (not opened yet)', 'shop/live', 'bo', 'never', 'ConfigMap shop/a'],
    [url(3), 'shop/images', 'ImageUpdateAutomation', 'never', 'images'],
    [''],
    ['REJECTED DRIFT', 'TARGET', 'CLOSED IN'],
    ['Deployment shop/web', 'shop/live', url(1)],
    ['and 2 more', 'shop/live'],
  ]);
});
