/** The names of the trailers in Backflow's commits. They are stored in users' repositories, so they never change. */
export const TRAILERS = {
  evidence: 'Backflow-Evidence',
  user: 'Backflow-User',
  impersonator: 'Backflow-Impersonator',
  arn: 'Backflow-ARN',
  sourceAddress: 'Backflow-Source-Address',
  cluster: 'Backflow-Cluster',
  target: 'Backflow-Target',
  auditId: 'Backflow-Audit-Id',
  committedIn: 'Backflow-Committed-In',
  coAuthor: 'Co-authored-by',
} as const;
