// The program of a function's process: loads the handler and runs one invocation for each message.
import { pathToFileURL } from 'node:url';
import { messageOf } from '#core/data';
import type { Invocation, Reply } from './function-process.ts';

// The channel closes however the local cloud ends, so no process outlives it.
process.on('disconnect', () => process.exit());

const [file = '', exportName = ''] = process.argv.slice(2);
const handler: unknown = (await import(pathToFileURL(file).href))[exportName];
if (typeof handler !== 'function') throw new Error(`${file} exports no function named ${exportName}`);

function reply(message: Reply): void {
  process.send?.(message);
}

process.on('message', async ({ requestId, deadline, payload }: Invocation) => {
  const { env } = process;
  const context = {
    awsRequestId: requestId,
    functionName: env.AWS_LAMBDA_FUNCTION_NAME,
    functionVersion: '$LATEST',
    memoryLimitInMB: env.AWS_LAMBDA_FUNCTION_MEMORY_SIZE,
    invokedFunctionArn: env.LOCAL_FUNCTION_ARN,
    getRemainingTimeInMillis: () => Math.max(0, deadline - Date.now()),
  };
  try {
    reply({ kind: 'returned', payload: JSON.stringify((await handler(JSON.parse(payload), context)) ?? null) });
  } catch (error) {
    console.error(`Invocation ${requestId} failed:`, error);
    reply({ kind: 'threw', message: messageOf(error) });
  }
});
reply({ kind: 'ready' });
