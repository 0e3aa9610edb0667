import type { LambdaClient } from '@aws-sdk/client-lambda';
import { messageOf, Problem, parseJson, SECOND } from '#core/data';
import { chartTooLarge, checkSize, folderTooLarge, RENDER_LIMITS, type Renderer } from './contract.ts';
import {
  packHelmRequest,
  packRequest,
  type RenderEvent,
  renderReplySchema,
  unpack,
  unpackRenderings,
} from './payload.ts';
import { readOutput } from './read-output.ts';

/** For all attempts together. It is longer than the function may run. */
const INVOKE_TIMEOUT_MS = RENDER_LIMITS.timeMs + 15 * SECOND;

let client: LambdaClient | undefined;

async function invoke(FunctionName: string, event: RenderEvent): Promise<string> {
  // Plain folders are never built, and do not pay for loading the client.
  const { InvokeCommand, LambdaClient } = await import('@aws-sdk/client-lambda');
  client ??= new LambdaClient({ requestHandler: { connectionTimeout: 3 * SECOND } });
  const command = new InvokeCommand({ FunctionName, Payload: JSON.stringify(event) });
  const { FunctionError, Payload } = await client
    .send(command, { abortSignal: AbortSignal.timeout(INVOKE_TIMEOUT_MS) })
    .catch((error: unknown) => {
      throw new Error(`Cannot invoke ${FunctionName}: ${messageOf(error)}`);
    });
  if (FunctionError) throw new Error(`The function ${FunctionName} failed; see its log`);
  const reply = renderReplySchema.parse(parseJson(Payload?.transformToString() ?? ''));
  if ('issue' in reply) throw new Problem(reply.issue.reason, reply.issue.message);
  return reply.output;
}

/** Builds in the render function. Only what the function says of a build is a `Problem`; the rest is an outage. */
export function functionRenderer(functionName: string): Renderer {
  return {
    async kustomize(request) {
      checkSize(request.files, RENDER_LIMITS, folderTooLarge(request.root));
      const output = await invoke(functionName, { tool: 'kustomize', input: packRequest(request) });
      return readOutput(unpack(output), request.root);
    },
    async helm(request) {
      checkSize(request.chart.files, RENDER_LIMITS, chartTooLarge(request.chart.name));
      return unpackRenderings(await invoke(functionName, { tool: 'helm', input: packHelmRequest(request) }));
    },
  };
}
