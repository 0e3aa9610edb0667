import { randomUUID } from 'node:crypto';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { text } from 'node:stream/consumers';
import * as z from 'zod';
import { messageOf } from '#core/data';
import type { Caller, Permission, Roles } from './services/iam.ts';
import { AwsError, Reply, runAction, type Service } from './services/service.ts';

export interface SdkCall {
  /** Undefined for a caller outside the cloud, such as the command line. */
  readonly functionName: string | undefined;
  /** Such as `dynamodb:Query`. */
  readonly action: string;
  readonly input: unknown;
}

/**
 * Wraps an allowed call; `proceed` makes it. Throw an `AwsError` to answer with that error, or anything else
 * for a 500, which the SDK retries. Throwing after `proceed` loses the reply.
 */
export type Interceptor = (call: SdkCall, proceed: () => Promise<unknown>) => unknown;

export interface PolicyViolation extends Permission {
  readonly functionName: string;
}

const CREDENTIAL = /Credential=([^/]+)\/\d+\/[^/]+\/([^/]+)\/aws4_request/;
const LOOPBACK_HOST = /^(127\.0\.0\.1|localhost):\d+$/;

function toAwsError(error: unknown): AwsError {
  if (error instanceof AwsError) return error;
  if (error instanceof z.ZodError) return new AwsError('ValidationException', z.prettifyError(error));
  return new AwsError('InternalServerError', messageOf(error), 500);
}

/** The one address of every stand-in service. It checks each function's calls against its role; other callers may do anything. */
export class AwsEndpoint {
  readonly violations: PolicyViolation[] = [];
  /** Counts by function, then by action. */
  readonly calls: Record<string, Record<string, number>> = {};
  readonly interceptors = new Set<Interceptor>();
  readonly #services: readonly Service[];
  readonly #roles: Roles;
  readonly #callerOf: (accessKey: string) => Caller | undefined;

  constructor(services: readonly Service[], roles: Roles, callerOf: (accessKey: string) => Caller | undefined) {
    this.#services = services;
    this.#roles = roles;
    this.#callerOf = callerOf;
  }

  async serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { status, reply } = await this.#call(request).then(
      (output) => ({ status: 200, reply: output instanceof Reply ? output : new Reply(output ?? {}) }),
      (thrown: unknown) => {
        const { status, code, message } = toAwsError(thrown);
        return { status, reply: new Reply({ __type: code, message }) };
      },
    );
    response.statusCode = status;
    response.setHeader('content-type', 'application/x-amz-json-1.0').setHeader('x-amzn-requestid', randomUUID());
    for (const [name, value] of Object.entries(reply.headers)) response.setHeader(name, value);
    response.end(JSON.stringify(reply.body));
  }

  async #call(request: IncomingMessage): Promise<unknown> {
    const body = await text(request);
    // Signatures are not checked, so a web page whose name resolves to loopback must not get in.
    if (!LOOPBACK_HOST.test(request.headers.host ?? '')) {
      throw new AwsError('AccessDeniedException', 'Address the local cloud as 127.0.0.1 or localhost', 403);
    }
    const [, accessKey, name] = CREDENTIAL.exec(request.headers.authorization ?? '') ?? [];
    if (!accessKey) throw new AwsError('MissingAuthenticationTokenException', 'Sign the request; any key will do');
    const service = this.#services.find((one) => one.name === name);
    if (!service) throw new AwsError('UnknownOperationException', `The local cloud has no stand-in for ${name}`);

    const given = parseInput(body);
    const target = String(request.headers['x-amz-target']).split('.').at(-1) ?? '';
    const { action, input } = service.route?.(request.url ?? '', given) ?? { action: target, input: given };
    const caller = this.#callerOf(accessKey);
    const call = { functionName: caller?.functionName, action: `${name}:${action}`, input };
    if (caller) {
      this.#count(caller.functionName, call.action);
      this.#authorize(caller, service.permissions(action, input));
    }
    const intercepted = [...this.interceptors].reduceRight<() => Promise<unknown>>(
      (proceed, intercept) => async () => intercept(call, proceed),
      () => runAction(service, action, input),
    );
    return intercepted();
  }

  #count(functionName: string, action: string): void {
    const counts = this.calls[functionName] ?? {};
    counts[action] = (counts[action] ?? 0) + 1;
    this.calls[functionName] = counts;
  }

  #authorize({ functionName, roleArn }: Caller, permissions: readonly Permission[]): void {
    const refused = permissions.find((permission) => !this.#roles.allows(roleArn, permission));
    if (!refused) return;
    this.violations.push({ functionName, ...refused });
    throw new AwsError(
      'AccessDeniedException',
      `The ${functionName} function is not authorized to perform ${refused.action} on ${refused.resource}`,
    );
  }
}

function parseInput(body: string): unknown {
  try {
    return JSON.parse(body);
  } catch {
    throw new AwsError('SerializationException', 'The request is not JSON');
  }
}
