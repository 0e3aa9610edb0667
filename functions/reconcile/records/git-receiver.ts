import { attempt, digest } from '#core/data';
import { failed, type Reconciler, ready } from '#core/reconcile';
import type { Loaded } from '#core/records';
import { receiverSlot } from '#core/state';

/** The uid is random and lasts as long as the record, so the path outlives edits and new tokens. */
function webhookId({ uid }: Loaded<'GitReceiver'>): string {
  return digest(['webhook', uid]);
}

export const gitReceiverReconciler: Reconciler<'GitReceiver'> = {
  async reconcile(receiver, { state, secrets, settings }) {
    const { namespace, name, spec } = receiver;
    const id = webhookId(receiver);
    // Stored even while the secret is missing: the ingress reads it itself, and takes deliveries once it exists.
    await state.put(receiverSlot(id), { namespace, name, type: spec.type, secretName: spec.secretRef.name });
    const { issue } = await attempt(() => secrets.readTokens(namespace, spec.secretRef.name));
    const webhookPath = `/git-webhook/${id}`;
    return {
      facts: {},
      // The message goes to logs and the event bus, so it leaves the path out.
      readiness: issue ? failed(issue) : ready(`Have ${spec.type} post push events to status.webhookUrl`),
      status: { webhookPath, webhookUrl: settings.ingressUrl + webhookPath },
    };
  },

  async finalize(receiver, { state }) {
    await state.delete(receiverSlot(webhookId(receiver)));
    return true;
  },
};
