import { digest, messageOf, SECOND } from '#core/data';
import type { ReconcileContext } from '#core/reconcile';
import { resolveRef, shortName } from '#core/records';
import { type Application, addressOf, providerOf } from '../release/identity.ts';
import { checkHookAllowed } from '../tenancy/grants.ts';
import { DetailedProblem } from '../tenancy/problems.ts';
import { type InstallState, installStateSlot } from './install-state.ts';

const HOOK_TIMEOUT_MS = 60 * SECOND;

type Hook = keyof Application['spec']['hooks'];

/** Invokes a Lambda function, and returns its error text if it fails. */
async function invoke(FunctionName: string, event: object, timeoutMs: number): Promise<string | undefined> {
  const { InvokeCommand, LambdaClient } = await import('@aws-sdk/client-lambda');
  // The reconcile loop retries, with a longer pause than the SDK's.
  const client = new LambdaClient({ maxAttempts: 1 });
  const abortSignal = AbortSignal.timeout(timeoutMs);
  try {
    const command = new InvokeCommand({ FunctionName, Payload: JSON.stringify(event) });
    const { FunctionError, Payload } = await client.send(command, { abortSignal });
    return FunctionError && (Payload?.transformToString() || FunctionError);
  } catch (error) {
    return abortSignal.aborted ? `no answer in ${timeoutMs / SECOND} s` : messageOf(error);
  } finally {
    client.destroy();
  }
}

/** Calls a hook, unless it has already succeeded for the same `subject`. Throws a `Problem` if it fails. */
export async function runHook(
  application: Application,
  { hook, subject, installed }: { hook: Hook; subject: unknown; installed: InstallState },
  { settings, state, deadline, now }: ReconcileContext,
): Promise<void> {
  const { namespace, name, uid, spec } = application;
  const functionName = spec.hooks[hook];
  const id = digest([uid, hook, functionName, subject]);
  if (!functionName || installed.hooked === id) return;
  checkHookAllowed(settings, functionName, namespace);
  const event = {
    id,
    hook,
    installation: settings.installation,
    application: { namespace, name, uid, labels: spec.labels },
    helmApplication: shortName(resolveRef(application, 'HelmApplication', spec.helmApplicationRef)),
    kubeProvider: shortName(providerOf(application, spec)),
    destination: spec.destination.name,
    object: { driver: spec.driver, namespace: spec.driverNamespace, name: addressOf(application, spec).name },
    release: installed.release,
  };
  const failure = await invoke(functionName, event, Math.max(1, Math.min(HOOK_TIMEOUT_MS, deadline - now())));
  if (failure) throw new DetailedProblem('HookFailed', `The ${hook} hook ${functionName} failed`, failure);
  await state.update(installStateSlot(application), (stored) => stored && { ...stored, hooked: id });
}
