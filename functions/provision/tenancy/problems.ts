import { type Issue, Problem } from '#core/data';
import { asSeenBy, type RecordRef } from '#core/records';

/** A failure with a remote's error text, which may quote Helm values. That goes to `status.detail`, never to a log. */
export class DetailedProblem extends Problem {
  readonly detail: string;

  constructor(reason: string, message: string, detail: string) {
    super(reason, `${message}; see status.detail`);
    this.detail = detail;
  }
}

/** Keeps the hosts and secret names of another namespace's provider out of a record's status. */
export function redactFor(record: RecordRef, provider: RecordRef, issue: Issue): Issue {
  const providerReasons = /^(Secret|Kubeconfig|InCluster|Unreachable$|AddressNotAllowed$|ResponseTooLarge$)/;
  return providerReasons.test(issue.reason) ? asSeenBy(record.namespace, provider, issue) : issue;
}

/** What was to be cleaned up is gone or no longer granted, so trying again is of no use. */
export function isOutOfReach({ reason }: Issue): boolean {
  return /^(KubeProvider|KeycloakProvider|Client|Role)NotFound$|^NamespaceNotAuthorized$/.test(reason);
}
