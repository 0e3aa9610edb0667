import * as z from 'zod';
import { messageOf } from '#core/data';
import type { Permission } from '../iam/policy.ts';
import { arnOf } from '../template/account.ts';
import { type Actions, AwsError, Reply, type Service } from './service.ts';

const FUNCTION_PATH = /^\/2015-03-31\/functions\/([^/?]+)\/(invocations|configuration)$/;
const requestSchema = z.object({ FunctionName: z.string(), Payload: z.unknown() });

/** Stands in for a function outside the stack. What it throws becomes a function error. */
export type HookHandler = (event: unknown) => unknown;

/** Gives the environment variables of one of the stack's functions, by its deployed name. */
type VariablesOf = (functionName: string) => Readonly<Record<string, string>> | undefined;

/** Lambda's `Invoke` for the hooks that a test supplies, and `GetFunctionConfiguration` for the stack's functions. */
export class LambdaApi implements Service {
  readonly name = 'lambda';
  readonly provisioners = {};
  readonly actions: Actions = {
    Invoke: (input) => this.#invoke(input),
    GetFunctionConfiguration: (input) => this.#configuration(input),
  };
  readonly #hooks: Readonly<Record<string, HookHandler>>;
  readonly #variablesOf: VariablesOf;

  constructor(hooks: Readonly<Record<string, HookHandler>>, variablesOf: VariablesOf) {
    this.#hooks = hooks;
    this.#variablesOf = variablesOf;
  }

  route(method: string, path: string, body: unknown): { action: string; input: unknown } {
    const [, name = '', resource] = FUNCTION_PATH.exec(path) ?? [];
    const input = { FunctionName: decodeURIComponent(name), Payload: body };
    if (resource === 'invocations') return { action: 'Invoke', input };
    if (resource === 'configuration' && method === 'GET') return { action: 'GetFunctionConfiguration', input };
    return { action: `${method} ${path}`, input };
  }

  permissions(action: string, input: unknown): Permission[] {
    const resource = arnOf('lambda', `function:${requestSchema.parse(input).FunctionName}`);
    return [{ action: action === 'Invoke' ? 'lambda:InvokeFunction' : `lambda:${action}`, resource }];
  }

  #configuration(input: unknown): object {
    const { FunctionName } = requestSchema.parse(input);
    const Variables = this.#variablesOf(FunctionName);
    if (!Variables) throw new AwsError('ResourceNotFoundException', `Function not found: ${FunctionName}`, 404);
    return { FunctionName, Environment: { Variables } };
  }

  async #invoke(input: unknown): Promise<Reply> {
    const { FunctionName: name, Payload } = requestSchema.parse(input);
    const handler = Object.hasOwn(this.#hooks, name) ? this.#hooks[name] : undefined;
    if (!handler) throw new AwsError('ResourceNotFoundException', `Function not found: ${name}`, 404);
    try {
      return new Reply((await handler(Payload)) ?? null);
    } catch (error) {
      const errorType = error instanceof Error ? error.name : 'Error';
      return new Reply({ errorType, errorMessage: messageOf(error) }, { 'x-amz-function-error': 'Unhandled' });
    }
  }
}
