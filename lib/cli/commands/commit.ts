import { randomBytes } from 'node:crypto';
import type { Command } from 'commander';
import { attempt, type JsonObject, Problem } from '#core/data';
import { describeRef, parseSpec, type RecordRef } from '#core/records';
import { parseTarget, usageError } from '../arguments.ts';
import { RecordAccess } from '../record-access.ts';
import { suspendedProblem } from '../run-record.ts';
import type { Session } from '../session.ts';
import { statusFields } from '../status-fields.ts';
import { waitUntilReady } from '../wait.ts';
import { defineCommand, repeatedOption, timeoutOption } from './define-command.ts';

interface Options {
  readonly message?: readonly string[];
  readonly timeout: number;
}

async function commit(session: Session, words: readonly string[], { message, timeout }: Options): Promise<void> {
  const { terminal } = session;
  const target = parseTarget(words, session.namespace);
  const text = message?.join('\n\n');
  if (text?.trim() === '') throw usageError('--message is empty; leave it out for the default message');
  const name = `commit-${randomBytes(5).toString('hex')}`;
  const ref: RecordRef = { kind: 'CommitRequest', namespace: target.namespace, name };
  const spec: JsonObject = { targetRef: { name: target.name }, ...(text && { message: text }) };
  parseSpec(ref, spec);
  const access = await RecordAccess.of(session);
  if ((await access.load(target)).spec.suspend) throw suspendedProblem(target);
  const { installation } = access;
  await installation.records.store(ref, spec, {});
  const { value: status, issue } = await terminal.during(`Committing ${describeRef(target)}`, () =>
    attempt(() => waitUntilReady(installation, ref, timeout)),
  );
  if (issue) {
    const follow = `backflow get commitrequest ${name} -n ${ref.namespace}`;
    throw new Problem(issue.reason, `${issue.message}\nThe request still stands; follow it with "${follow}"`);
  }
  await installation.records.delete(ref);
  terminal.print(statusFields(status).commit ?? `Nothing was pending for ${describeRef(target)}`);
}

export function addCommit(program: Command, session: Session): void {
  defineCommand(program, {
    usage: 'commit <target...>',
    summary: "Close a target's commit window now, with your own message",
    examples: ['commit live -n shop -m "Raise the limits for the sale"'],
  })
    .usage('[options] TARGET')
    .addOption(repeatedOption('-m, --message <text>', 'the message; several become paragraphs'))
    .addOption(timeoutOption('2m'))
    .action((words: string[], options: Options) => commit(session, words, options));
}
