import { attempt, chunk, issueOf } from '#core/data';
import type { Services } from '#core/runtime';
import { groupNames, membersOf, type Receiver, receiverSlot } from '#core/state';
import { unauthorized } from './authenticate.ts';
import type { Delivery } from './git-hosts/delivery.ts';
import { type Push, readPush } from './git-hosts/read-push.ts';
import { isAuthentic } from './git-hosts/verify.ts';
import { type HttpRequest, type Reply, rawBody, reply } from './http.ts';

const WEBHOOK_ID = /^[0-9a-f]{32}$/;
const LOOKUPS_AT_ONCE = 25;

function nameOf({ namespace, name }: Receiver): string {
  return `${namespace}/${name}`;
}

async function authenticate(services: Services, id: string, delivery: Delivery): Promise<Receiver | undefined> {
  const receiver = WEBHOOK_ID.test(id) ? await services.state.get(receiverSlot(id)) : undefined;
  if (!receiver) return undefined;
  // Audit deliveries, which are most of the traffic, start without the Secrets Manager client.
  const { readTokens } = await import('./read-tokens.ts');
  const { value: tokens = [], issue } = await attempt(() => readTokens(services, receiver));
  if (isAuthentic(receiver.type, delivery, tokens, services.now())) return receiver;
  const reason = issue?.message ?? `It lacks a valid ${receiver.type} signature; give the webhook the secret's token`;
  services.telemetry.warn('Refused a push delivery', { receiver: nameOf(receiver), reason });
  return undefined;
}

/** Has every branch that was pushed to, or whose base was, read its remote, and returns their record keys. */
async function ringBranches({ state, bells, now }: Services, { repositories, branches }: Push): Promise<string[]> {
  const groups = repositories.flatMap((id) =>
    branches.flatMap((branch) => [groupNames.destination(id, branch), groupNames.baseFollowers(id, branch)]),
  );
  const keys = new Set<string>();
  for (const some of chunk(groups, LOOKUPS_AT_ONCE)) {
    const members = await Promise.all(some.map((group) => membersOf(state, group)));
    for (const { key } of members.flat()) keys.add(key);
  }
  await Promise.all([...keys].map((key) => bells.ring({ to: 'commit', key, since: now() })));
  return [...keys];
}

/** `POST /git-webhook/{id}`. A delivery is only a hint, so nothing in it is stored or believed. */
export async function receivePush(services: Services, id: string, request: HttpRequest): Promise<Reply> {
  const receivedAt = services.now();
  const delivery = { headers: request.headers, body: rawBody(request) };
  const receiver = await authenticate(services, id, delivery);
  if (!receiver) return unauthorized(services, receivedAt);
  try {
    const push = readPush(receiver.type, delivery);
    if (!push) return reply(200, { message: 'No branch was pushed to' });
    const rung = await ringBranches(services, push);
    services.telemetry.info('Received a push', { receiver: nameOf(receiver), repositories: push.repositories, rung });
    // Whether another namespace uses this repository is not the sender's business.
    return reply(200, { branches: rung.filter((key) => key.startsWith(`${receiver.namespace}/`)) });
  } catch (error) {
    const { message } = issueOf(error);
    services.telemetry.warn('Refused a push delivery', { receiver: nameOf(receiver), reason: message });
    return reply(400, { message });
  }
}
