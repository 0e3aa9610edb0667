import { spawn } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { createServer, type Server } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';

const START_TIMEOUT_MS = 150_000;

// The program gets a process group of its own, which a watcher ends when our end of the pipe closes. The kernel
// closes it however this process dies, so not even SIGKILL leaves a server behind.
const TIED_TO_PARENT = 'exec 3<&0; (read -r _ <&3; kill -KILL 0) & exec "$@" </dev/null 3<&-';

export interface ServerProcess {
  /** Polls `probe` until it holds. Rejects, with the end of the log, if the program exits first. */
  until(probe: () => Promise<boolean>): Promise<void>;
  stop(): Promise<void>;
}

/** Runs a program from `PATH` that cannot outlive this process. It is killed, so its data must be disposable. */
export function startServerProcess(program: string, args: readonly string[], logFile: string): ServerProcess {
  const log = openSync(logFile, 'w');
  const child = spawn('sh', ['-c', TIED_TO_PARENT, 'sh', program, ...args], {
    detached: true,
    stdio: ['pipe', log, log],
  });
  closeSync(log);
  let running = true;
  const exited = new Promise((resolve) => child.once('exit', resolve).once('error', resolve)).then(() => {
    running = false;
  });
  return {
    async until(probe) {
      const deadline = Date.now() + START_TIMEOUT_MS;
      while (running && Date.now() < deadline) {
        if (await probe().catch(() => false)) return;
        await sleep(100);
      }
      const what = running ? `was not ready in ${START_TIMEOUT_MS / 1000} s` : 'exited';
      throw new Error(`${program} ${what}. ${logFile} ends with:\n${readFileSync(logFile, 'utf8').slice(-2000)}`);
    },
    async stop() {
      child.stdin?.destroy();
      await exited;
    },
  };
}

/** Listens on a free loopback port and returns it. */
export async function listenOnLoopback(server: Server): Promise<number> {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const address = server.address();
  if (address === null || typeof address === 'string') throw new Error('the server has no TCP address');
  return address.port;
}

/**
 * A loopback port that was free a moment ago, for a program that cannot pick its own. It is below the range from which
 * systems give ports out, or a connection could take it while the program starts.
 */
export async function freePort(): Promise<number> {
  const port = randomInt(10_000, 32_000);
  const server = createServer().listen(port, '127.0.0.1');
  try {
    await once(server, 'listening');
  } catch (error) {
    if (error instanceof Error && 'code' in error && error.code === 'EADDRINUSE') return freePort();
    throw error;
  }
  await new Promise((resolve) => server.close(resolve));
  return port;
}
