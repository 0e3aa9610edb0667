import { actorOf, type Classification } from '#core/audit';
import { type Json, textAt } from '#core/data';
import { HELM_ACTIONS, type HelmWrite } from '#core/state';

const RECORD_NAME = /^sh\.helm\.release\.v1\.([-a-z\d.]{1,53})\.v(\d{1,9})$/;

/** What an event shows of a `helm` command. It counts whether or not any target mirrors Secrets. */
export function helmWritesOf(event: Json | undefined, result: Classification): HelmWrite[] {
  return (result.kind === 'changes' ? result.changes : []).flatMap(({ object, request }) => {
    const { group, resource, namespace } = object;
    const { verb, user, startedAt: at } = request;
    if (group !== '' || (resource !== 'secrets' && resource !== 'configmaps')) return [];
    const [, name, revision] = RECORD_NAME.exec(object.name) ?? [];
    if (!name || verb === 'patch' || verb === 'deletecollection' || actorOf(request) === 'Applier') return [];
    const status = textAt(event, ['responseObject', 'metadata', 'labels', 'status']);
    const pending = HELM_ACTIONS.find((action) => status === `pending-${action}`);
    return { release: { namespace, name }, revision: Number(revision), resource, verb, user, at, pending };
  });
}
