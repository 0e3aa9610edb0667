import { Problem } from '#core/data';
import type { SpecOf } from '#core/records';

/** A ref that an automation pushes to. */
export interface PushDestination {
  readonly ref: string;
  /** The branch that it is, or that it proposes a change to. */
  readonly branch: string;
  readonly role: 'source' | 'side' | 'review';
  /** Whose commits a push may drop from it. */
  readonly replaces: 'none' | 'own' | 'any';
}

type Push = SpecOf<'ImageUpdateAutomation'>['git']['push'];

function branchDestination(source: string, branch: string, replaces: PushDestination['replaces']): PushDestination {
  const ref = `refs/heads/${branch}`;
  return branch === source
    ? { ref, branch, role: 'source', replaces: 'none' }
    : { ref, branch, role: 'side', replaces };
}

/**
 * The one or two refs of each push. An outsider never drops another's commits, which may be outside its paths, and
 * nobody drops a reviewer's.
 */
export function pushDestinations(source: string, push: Push, outsider: boolean): PushDestination[] {
  const { branch = source, refspec, force, pullRequest } = push;
  if (pullRequest && branch === source) {
    throw new Problem('BranchConflict', `A pull request into ${source} needs another spec.git.push.branch; name one`);
  }
  const widest = outsider || pullRequest ? 'own' : 'any';
  const first = branchDestination(source, branch, force ? widest : 'none');
  if (!refspec) return [first];
  if (refspec.source !== 'HEAD' && refspec.source !== branch) {
    throw new Problem(
      'InvalidRefspec',
      `spec.git.push.refspec pushes ${refspec.source}, but the update is made on ${branch}; start it with "HEAD:"`,
    );
  }
  const rebuilt = refspec.forced || (force && first.role === 'side');
  // Gitea takes a topic after the branch's name.
  const proposedTo = refspec.branch.startsWith(`${source}/`) ? source : refspec.branch;
  const second: PushDestination = refspec.review
    ? { ref: refspec.ref, branch: proposedTo, role: 'review', replaces: 'own' }
    : branchDestination(source, refspec.branch, rebuilt ? widest : force ? 'own' : 'none');
  return push.branch === undefined || first.ref === second.ref ? [second] : [first, second];
}
