import { GitError, malformed } from '../base/errors.ts';
import { type Advertisement, commonCapabilities, ZERO_OID } from './advertisement.ts';
import { FLUSH, lines, PacketReader, packet } from './pkt-line.ts';
import type { Session } from './session.ts';

const SERVICE = 'git-receive-pack';

export interface RefUpdate {
  /** A full name, such as `refs/heads/main`. Any other is taken as a branch. */
  readonly ref: string;
  /** What the ref must hold now; `undefined` if it must not exist. */
  readonly from: string | undefined;
  /** `undefined` deletes it. */
  readonly to: string | undefined;
}

/** Sends the updates. Returns the host's reason if it refused them, and throws if it did not say either way. */
export async function sendPush(
  session: Session,
  advertisement: Advertisement,
  { updates, options, pack }: { updates: readonly RefUpdate[]; options: readonly string[]; pack: Buffer },
): Promise<string | undefined> {
  const needed = new Map([['report-status', 'does not report on pushes; use another host']]);
  if (updates.length > 1) needed.set('atomic', 'cannot update several refs atomically; push to one');
  if (options.length > 0) needed.set('push-options', 'takes no push options; remove them, or enable them on the host');
  for (const [name, problem] of needed) {
    if (!advertisement.capabilities.has(name)) throw new GitError('Unsupported', `the Git host ${problem}`);
  }
  const common = commonCapabilities(advertisement, [...needed.keys(), 'side-band-64k', 'quiet']);
  const commands = updates.map(({ ref, from, to }, index) =>
    packet(`${from ?? ZERO_OID} ${to ?? ZERO_OID} ${ref}${index === 0 ? `\0 ${common.join(' ')}` : ''}`),
  );
  const head = commands.join('') + FLUSH + (options.length > 0 ? lines(options) + FLUSH : '');
  const reply = await session.exchange(SERVICE, Buffer.concat([Buffer.from(head), pack]));

  const { data, messages } = common.includes('side-band-64k')
    ? new PacketReader(reply, session.clean).sideBand()
    : { data: reply, messages: '' };
  if (data.length === 0) throw malformed(`no report on the push, only "${session.clean(messages)}"`);
  const report = new PacketReader(data, session.clean).section();
  const problems = report
    .filter((line) => line.startsWith('ng ') || (line.startsWith('unpack ') && line !== 'unpack ok'))
    .map((line) => line.replace(/^ng (\S+) /, '$1: '));
  if (problems.length > 0) return session.clean(`${session.clean(messages)} (${problems.join('; ')})`);
  if (!updates.every(({ ref }) => report.includes(`ok ${ref}`))) throw malformed('an incomplete report on the push');
  return undefined;
}
