import { type ChildProcess, fork } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { appendFileSync, closeSync, openSync } from 'node:fs';
import * as z from 'zod';
import { builtPath } from '../../built-files.ts';

/** What the local cloud sends to a function's process. Payloads stay text, as they do on Lambda. */
export interface Invocation {
  readonly requestId: string;
  readonly deadline: number;
  readonly payload: string;
}

const replySchema = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('ready') }),
  z.object({ kind: z.literal('returned'), payload: z.string() }),
  z.object({ kind: z.literal('threw'), message: z.string() }),
]);
export type Reply = z.infer<typeof replySchema>;

export interface FunctionDefinition {
  readonly file: string;
  readonly exportName: string;
  readonly env: Readonly<Record<string, string>>;
  readonly nodeFlags?: readonly string[];
  readonly timeoutMs: number;
  readonly logFile: string;
}

export type Outcome = Exclude<Reply, { kind: 'ready' }> | { readonly kind: 'died'; readonly message: string };

/** One execution environment: a process that runs one invocation at a time. */
export class FunctionProcess {
  /** Settles when the handler is loaded, or the process has ended. */
  readonly started: Promise<unknown>;
  readonly ended: Promise<Outcome>;
  readonly #definition: FunctionDefinition;
  readonly #child: ChildProcess;
  #causeOfEnd: string | undefined;
  #settle: ((outcome: Outcome) => void) | undefined;

  constructor(definition: FunctionDefinition) {
    const { file, exportName, env, nodeFlags = [], logFile } = definition;
    const log = openSync(logFile, 'a');
    this.#definition = definition;
    this.#child = fork(builtPath('lib/local/lambda/bootstrap.js'), [file, exportName], {
      env,
      execArgv: [...nodeFlags],
      stdio: ['ignore', log, log, 'ipc'],
    });
    closeSync(log);
    this.ended = new Promise((resolve) => {
      const end = (cause: unknown): void => {
        this.#causeOfEnd ??= `the process ended (${cause}); see ${logFile}`;
        const outcome = { kind: 'died', message: this.#causeOfEnd } as const;
        this.#settle?.(outcome);
        resolve(outcome);
      };
      this.#child.on('exit', (code, signal) => end(signal ?? code)).on('error', end);
    });
    this.started = new Promise((resolve) => {
      this.ended.then(resolve);
      this.#child.on('message', (message) => {
        const reply = replySchema.parse(message);
        if (reply.kind === 'ready') resolve(reply);
        else this.#settle?.(reply);
      });
    });
  }

  get alive(): boolean {
    return this.#causeOfEnd === undefined;
  }

  async invoke(payload: string): Promise<Outcome> {
    if (!this.alive) return this.ended;
    const { timeoutMs, logFile } = this.#definition;
    const invocation: Invocation = { requestId: randomUUID(), deadline: Date.now() + timeoutMs, payload };
    const timer = setTimeout(() => {
      const cause = `timed out after ${timeoutMs / 1000} s`;
      appendFileSync(logFile, `Invocation ${invocation.requestId} ${cause}\n`);
      this.kill(cause);
    }, timeoutMs);
    const outcome = await new Promise<Outcome>((resolve) => {
      this.#settle = resolve;
      this.#child.send(invocation);
    });
    clearTimeout(timer);
    return outcome;
  }

  kill(cause: string): Promise<unknown> {
    this.#causeOfEnd ??= cause;
    this.#child.kill('SIGKILL');
    return this.ended;
  }
}
