import { describe, expect, it } from 'vitest';
import { helmWritePut } from '#core/state';
import { helmCommandOf, openingWrite } from '../../functions/commit/mirror/steps/helm-command.ts';
import { MemoryBranch } from './memory-branch.ts';

const release = { namespace: 'shop', name: 'web' };
const VERBS = { c: 'create', u: 'update', d: 'delete' };

/** `c2 u1` creates the record of revision 2 and updates that of 1. `W` and `D` write and delete the object in question. */
function commandIn(history: string, description?: string, user = 'alice') {
  const events = history.split(' ').map((word, at) => ({ at, verb: VERBS[word[0]], revision: Number(word.slice(1)) }));
  const writes = events.filter(({ verb }) => verb).map((event) => ({ ...event, release, user: 'alice' }));
  const startedAt = events.find(({ verb }) => !verb).at;
  const opening = openingWrite(writes, { user, startedAt, verb: history.includes('D') ? 'delete' : 'patch' });
  const command = opening && helmCommandOf(opening, description);
  return command && `${command.action} ${command.revision}`;
}

describe("the command that Helm's writes to its records show", () => {
  it.each([
    ['c1 u1 W u1', undefined, 'install 1'],
    ['c2 W u1 u2 c3', 'Upgrade complete', 'upgrade 2'],
    ['c2 W', 'a release for the weekend', 'upgrade 2'],
    ['d1 c12 u12 D', 'Preparing upgrade', 'upgrade 12'],
    ['c2 D u1 u2 u2 d1 d2', 'Upgrade complete', 'upgrade 2'],
    ['c2 u2 c3 W', 'Rollback "web" failed: timed out', 'rollback 3'],
    ['c4 W', 'Install complete', 'install 4'],
    ['c4 W', 'Uninstallation complete', 'revise 4'],
    ['u7 D', undefined, 'uninstall 7'],
    ['c1 u1 u1 D', undefined, 'uninstall 1'],
    ['c2 u1 u2 u2 D u2', undefined, 'uninstall 2'],
    ['c2 u2 u2 D d1 d2', undefined, 'uninstall 2'],
    ['c2 u1 u2 W', undefined, undefined],
    ['W c1', undefined, undefined],
  ])('in %s, described as %s, is %s', (history, description, command) => {
    expect(commandIn(history, description)).toBe(command);
  });

  it("is none for another user's request", () => {
    expect(commandIn('c1 W', undefined, 'bob')).toBeUndefined();
  });
});

it("gives each release's command a commit of its own, and leaves the same user's other edits out of it", async () => {
  const branch = await MemoryBranch.open({ push: { commitWindow: '10s' } });
  const installs = async (name: string) => {
    const write = { release: { ...release, name }, revision: 1, resource: 'secrets', verb: 'create', user: 'alice' };
    await branch.state.putMany([helmWritePut('uid-prod', { ...write, at: branch.now }, branch.now)]);
    return (object: string, manager = 'helm') => {
      const change = branch.write('alice', object, {});
      change.request.manager = manager;
      change.body.metadata.annotations = {
        'meta.helm.sh/release-name': name,
        'meta.helm.sh/release-namespace': 'shop',
      };
      return change;
    };
  };
  const [web, db] = [await installs('web'), await installs('db')];
  await branch.journal([web('a'), db('b'), web('c'), web('d', 'kubectl-create')]);
  await branch.settle();
  expect(branch.log).toEqual([
    'alice: Install Helm release shop/web',
    'alice: Install Helm release shop/db',
    'alice: Create ConfigMap shop/d',
  ]);
  expect(branch.repository.log()[2].message).toContain('- Create ConfigMap shop/a\n- Create ConfigMap shop/c\n');
});
