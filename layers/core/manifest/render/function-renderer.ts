import type { LambdaClient } from '@aws-sdk/client-lambda';
import { messageOf, Problem, parseJson, SECOND } from '#core/data';
import { checkSize, RENDER_LIMITS, type Renderer } from './contract.ts';
import { packRequest, type RenderEvent, type RenderReply, renderReplySchema, unpack } from './payload.ts';
import { readOutput } from './read-output.ts';

/** For all attempts together. It is longer than the function may run. */
const INVOKE_TIMEOUT_MS = RENDER_LIMITS.timeMs + 15 * SECOND;

let client: LambdaClient | undefined;

async function invoke(FunctionName: string, event: RenderEvent): Promise<RenderReply> {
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
  return renderReplySchema.parse(parseJson(Payload?.transformToString() ?? ''));
}

/** Builds in the render function. Only what the function says of a build is a `Problem`; the rest is an outage. */
export function functionRenderer(functionName: string): Renderer {
  return {
    async kustomize(request) {
      checkSize(request, RENDER_LIMITS);
      const reply = await invoke(functionName, { tool: 'kustomize', input: packRequest(request) });
      if ('issue' in reply) throw new Problem(reply.issue.reason, reply.issue.message);
      return readOutput(unpack(reply.output), request.root);
    },
  };
}
