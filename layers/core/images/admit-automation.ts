import { digest, type Issue, Problem } from '#core/data';
import { repositoryId } from '#core/git/url';
import {
  asSeenBy,
  checkBranchAllowed,
  checkFolderAllowed,
  checkValidated,
  checkWritableFor,
  type Destination,
  describeRef,
  type Loaded,
  mayCrossNamespaces,
  notAuthorized,
  type RecordReader,
  type RecordRef,
  type SpecOf,
  useBranch,
  useKubeProvider,
} from '#core/records';
import { groupNames, type Member } from '#core/state';
import { parseTemplate, type TemplateData, TemplateError } from '#core/template';
import { type PushDestination, pushDestinations } from './push-destinations.ts';

/** An automation with the records that it was granted. */
export interface AdmittedAutomation {
  readonly automation: Loaded<'ImageUpdateAutomation'>;
  readonly cluster: Loaded<'KubeProvider'>;
  readonly source: Destination;
  /** The branch whose markers are read. A pull request skips Backflow's own branch, and is made for its base. */
  readonly sourceBranch: string;
  readonly policyNamespace: string;
  readonly destinations: readonly PushDestination[];
  /** Changes with anything in these records that could change a run's result. */
  readonly settings: string;
}

/** Resolves an automation's references under the grants in force now. Throws a `Problem`. */
export async function admitAutomation(
  reader: RecordReader,
  automation: Loaded<'ImageUpdateAutomation'>,
  membersOf: (group: string) => Promise<Member[]>,
): Promise<AdmittedAutomation> {
  const { spec, namespace } = automation;
  const { policyNamespace = namespace } = spec;
  const cluster = await useKubeProvider(reader, automation, spec.kubeProviderRef);
  checkValidated(cluster, automation);
  if (policyNamespace !== namespace && !mayCrossNamespaces(cluster, automation, 'sources')) {
    throw notAuthorized(
      `${describeRef(cluster)} lets ${namespace} read policies only in the namespace of that name; ` +
        'remove spec.policyNamespace, or have its owner set spec.allowCrossNamespace.sources',
    );
  }

  const source = await useBranch(reader, automation, spec.gitBranchRef);
  const { branch, provider } = source;
  checkFolderAllowed(provider, namespace, spec.update.path);
  const { pullRequest } = spec.git.push;
  if (pullRequest?.autoMerge && !pullRequest.secretRef && namespace !== provider.namespace) {
    throw notAuthorized(
      `${namespace} may not merge with the provider's credential; remove autoMerge, or give pullRequest a secretRef of its own`,
    );
  }
  const sourceBranch = (pullRequest && branch.spec.base) ?? branch.spec.branch;
  const destinations = pushDestinations(sourceBranch, spec.git.push, namespace !== provider.namespace);
  for (const { branch: name, role } of destinations) {
    checkBranchAllowed(provider, name);
    if (role !== 'side') continue;
    if ((await membersOf(groupNames.destination(repositoryId(provider.spec.url), name))).length === 0) continue;
    throw new Problem(
      'BranchConflict',
      `A GitBranch holds ${name}, so it cannot be a side branch; push to another, or name that one in spec.gitBranchRef`,
    );
  }
  checkWritableFor(source, automation);
  const settings = digest([spec, cluster.uid, branch.key, branch.spec, provider.spec, provider.facts?.credential]);
  return { automation, cluster, source, sourceBranch, policyNamespace, destinations, settings };
}

/** Faults that lie in the automation, its policies or its files, and that it is told in full. */
const OWN_FAULTS = [
  'BranchNotFound',
  'BranchProtected',
  'Forbidden',
  'LimitExceeded',
  'NotFastForward',
  'PathNotFound',
  'TemplateInvalid',
  'TypeNotFound',
  'Unsupported',
];

/** A failure in using a provider, as the automation's status may show it. */
export function faultFor(automation: RecordRef, provider: RecordRef, issue: Issue): Issue {
  return OWN_FAULTS.includes(issue.reason) ? issue : asSeenBy(automation.namespace, provider, issue);
}

/** Renders an automation's message, or without data only parses it. Throws a `Problem` that names the field and line. */
export function runMessageTemplate(spec: SpecOf<'ImageUpdateAutomation'>, data?: TemplateData): string {
  try {
    const template = parseTemplate(spec.git.commit.messageTemplate);
    return data === undefined ? '' : template.render(data);
  } catch (error) {
    if (!(error instanceof TemplateError)) throw error;
    throw new Problem(error.reason, `spec.git.commit.messageTemplate, ${error.message}`);
  }
}
