import { execFile } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { MINUTE } from '#core/data';

const TIMEOUT_MS = 2 * MINUTE;

/** One run's folder, and everything that it has started. */
export class DemoRun {
  readonly dir: string;
  readonly #ending = new AbortController();
  readonly #stops: (() => unknown)[] = [];

  constructor(dir: string) {
    this.dir = dir;
  }

  stopAtEnd<Server extends { stop(): unknown }>(server: Server): Server {
    this.#stops.push(() => server.stop());
    return server;
  }

  /** Runs a program to its end, and gives its output. */
  async run(program: string, args: readonly string[], env: NodeJS.ProcessEnv = process.env): Promise<string> {
    const { stdout } = await promisify(execFile)(program, args, {
      env,
      signal: this.#ending.signal,
      maxBuffer: 2 ** 26,
    });
    return stdout;
  }

  async until(what: string, holds: () => Promise<boolean>): Promise<void> {
    const deadline = Date.now() + TIMEOUT_MS;
    while (!(await holds())) {
      if (Date.now() > deadline) throw new Error(`Waited ${TIMEOUT_MS / MINUTE} minutes for ${what}`);
      await sleep(50, undefined, { signal: this.#ending.signal });
    }
  }

  async end(): Promise<void> {
    this.#ending.abort();
    await Promise.allSettled(this.#stops.map((stop) => stop()));
  }
}
