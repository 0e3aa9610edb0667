import { type Reconcilers, ready } from '#core/reconcile';
import { argoDriver } from './claims/argocd/driver.ts';
import { fluxDriver } from './claims/flux/driver.ts';
import { claimReconciler } from './claims/reconcile-claim.ts';
import { imageAutomationReconciler } from './images/image-automation.ts';
import { commitRequestReconciler } from './records/commit-request.ts';
import { gitBranchReconciler } from './records/git-branch.ts';
import { gitProviderReconciler } from './records/git-provider.ts';
import { gitReceiverReconciler } from './records/git-receiver.ts';
import { gitTargetReconciler } from './records/git-target.ts';
import { kubeProviderReconciler } from './records/kube-provider.ts';
import { watchRuleReconciler } from './records/watch-rule.ts';

export const RECONCILERS: Reconcilers = {
  Namespace: { reconcile: async () => ({ readiness: ready('Selectors can match its labels'), facts: {} }) },
  KubeProvider: kubeProviderReconciler,
  GitProvider: gitProviderReconciler,
  GitBranch: gitBranchReconciler,
  WatchRule: watchRuleReconciler,
  ClusterWatchRule: watchRuleReconciler,
  GitTarget: gitTargetReconciler,
  CommitRequest: commitRequestReconciler,
  GitReceiver: gitReceiverReconciler,
  FluxClaim: claimReconciler(fluxDriver),
  ArgoCDClaim: claimReconciler(argoDriver),
  ImageUpdateAutomation: imageAutomationReconciler,
};
