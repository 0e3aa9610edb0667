import { attempt, digest } from '#core/data';
import { failed, type Reconciler, ready } from '#core/reconcile';
import { globWarning } from '#core/records';

export const gitProviderReconciler: Reconciler<'GitProvider'> = {
  async reconcile(provider, { remotes }) {
    const secret = await attempt(() => remotes.gitSecret(provider));
    const signer = await attempt(() => remotes.signer(provider));
    const invalid = secret.issue ?? signer.issue;
    const reach = invalid
      ? { issue: invalid }
      : await attempt(async () => (await remotes.repository(provider)).defaultBranch());
    const signingPublicKey = signer.value?.publicKey;
    // The hash includes requests, so that one makes the provider's branches retry a failed push.
    const credential = digest([provider.uid, secret.value, signingPublicKey, provider.requests]);
    return {
      facts: { invalid: reach.issue, credential },
      readiness: reach.issue ? failed(reach.issue) : ready('The repository can be read'),
      status: { signingPublicKey },
      warnings: [
        globWarning('spec.allowedBranches', provider.spec.allowedBranches),
        globWarning('spec.allowedPaths', provider.spec.allowedPaths),
      ],
    };
  },
};
