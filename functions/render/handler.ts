import { delimiter } from 'node:path';
import { issueOf } from '#core/data';
import {
  MIB,
  packOutput,
  RENDER_LIMITS,
  type RenderReply,
  renderEventSchema,
  runKustomize,
  unpackRequest,
} from '#core/manifest/render';

/** Where Lambda unpacks kubectl from its layer. */
const LAYER_DIRECTORY = '/opt/kubectl';
/** The rest is for this process, so that a build that explodes ends alone and can be reported. */
const BUILD_SHARE_OF_MEMORY = 0.75;

process.env.PATH = [LAYER_DIRECTORY, process.env.PATH].join(delimiter);

/** It logs nothing of a request or its result, since either can hold a Secret's values. */
export async function handler(event: unknown, context: { readonly memoryLimitInMB: string }): Promise<RenderReply> {
  const request = unpackRequest(renderEventSchema.parse(event).input);
  const memoryBytes = Math.floor(Number(context.memoryLimitInMB) * BUILD_SHARE_OF_MEMORY) * MIB;
  try {
    return { output: packOutput(await runKustomize(request, { ...RENDER_LIMITS, memoryBytes }), request.root) };
  } catch (error) {
    return { issue: issueOf(error) };
  }
}
