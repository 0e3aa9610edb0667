import * as z from 'zod';
import { messageOf } from '#core/data';
import { arnOf } from '../template/account.ts';
import type { Permission } from './iam.ts';
import { type Actions, AwsError, Reply, type Service } from './service.ts';

const INVOKE_PATH = /^\/2015-03-31\/functions\/([^/?]+)\/invocations$/;
const requestSchema = z.object({ FunctionName: z.string(), Payload: z.unknown() });

/** Stands in for a function outside the stack. What it throws becomes a function error. */
export type HookHandler = (event: unknown) => unknown;

/** Lambda's `Invoke`, for the stack's functions and the hooks that a test supplies. */
export class Lambda implements Service {
  readonly name = 'lambda';
  readonly provisioners = {};
  readonly actions: Actions = { Invoke: (input) => this.#invoke(input) };
  readonly #handlerOf: (functionName: string) => HookHandler | undefined;

  constructor(handlerOf: (functionName: string) => HookHandler | undefined) {
    this.#handlerOf = handlerOf;
  }

  route(path: string, body: unknown): { action: string; input: unknown } {
    const name = INVOKE_PATH.exec(path)?.[1];
    if (!name) throw new AwsError('UnknownOperationException', 'Of Lambda, the local cloud serves only Invoke');
    return { action: 'Invoke', input: { FunctionName: decodeURIComponent(name), Payload: body } };
  }

  permissions(_action: string, input: unknown): Permission[] {
    const resource = arnOf('lambda', `function:${requestSchema.parse(input).FunctionName}`);
    return [{ action: 'lambda:InvokeFunction', resource }];
  }

  async #invoke(input: unknown): Promise<Reply> {
    const { FunctionName: name, Payload } = requestSchema.parse(input);
    const handler = this.#handlerOf(name);
    if (!handler) throw new AwsError('ResourceNotFoundException', `Function not found: ${name}`, 404);
    try {
      return new Reply((await handler(Payload)) ?? null);
    } catch (error) {
      const errorType = error instanceof Error ? error.name : 'Error';
      return new Reply({ errorType, errorMessage: messageOf(error) }, { 'x-amz-function-error': 'Unhandled' });
    }
  }
}
