import type { AuditWebhook } from '../local/api-server.ts';
import type { DemoRun } from './demo-run.ts';

/** Of the records, and of the objects in the cluster. The recorded events name it too. */
export const NAMESPACE = 'shop';

export interface DemoChange {
  readonly user: string;
  readonly description: string;
  make(): Promise<unknown>;
}

/** Where the demonstration's changes come from. */
export interface DemoCluster {
  /** For Backflow's own reads. */
  readonly kubeconfig: string;
  readonly changes: readonly DemoChange[];
  /** For the changes that the person at the keyboard makes. A recorded cluster has none. */
  readonly guest?: { readonly user: string; readonly kubeconfigFile: string };
}

export type StartCluster = (demoRun: DemoRun, audit: AuditWebhook) => Promise<DemoCluster>;
