import { collect, digest, messageOf, Problem } from '#core/data';
import type { ReconcileContext } from '#core/reconcile';
import { acceptSpec, type RecordRef, type Requests, recordKey, type SpecOf } from '#core/records';
import { groupNames } from '#core/state';

export interface Binding extends Pick<SpecOf<'AccessBinding'>, 'user' | 'role'> {
  /** Its `bindingHash`, under which the application's facts report the result. */
  readonly stamp: string;
}

/** Joining it rings the application. Who is bound is read from the records themselves. */
export function bindingsGroup(application: RecordRef): string {
  return groupNames.provision('bindings', recordKey(application));
}

/** Changes whenever a binding needs its application to sync the roles again. */
export function bindingHash(name: string, { user, role }: SpecOf<'AccessBinding'>, requests: Requests): string {
  return digest([name, user, role, requests.reconcileRequestedAt]);
}

/** All bindings of an application. One with an invalid edit counts as it was last accepted. */
export async function listBindings(application: RecordRef, context: ReconcileContext): Promise<Binding[]> {
  const { records, reader, links } = context;
  await links.watch(bindingsGroup(application));
  const items = await collect(records.list({ namespace: application.namespace, kind: 'AccessBinding' })).catch(
    (error: unknown) => {
      throw new Problem('ListingIncomplete', `cannot list the bindings, so no role is changed: ${messageOf(error)}`);
    },
  );
  const bindings: Binding[] = [];
  for (const item of items) {
    const ref = { ...item.ref, kind: 'AccessBinding' } as const;
    const spec = acceptSpec(ref, item, undefined).spec ?? (await reader.spec(ref))?.spec;
    if (spec?.applicationRef.name !== application.name) continue;
    bindings.push({ user: spec.user, role: spec.role, stamp: bindingHash(ref.name, spec, item.requests) });
  }
  return bindings;
}
