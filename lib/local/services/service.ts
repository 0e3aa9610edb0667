import type { Provisioners } from '../template/deploy.ts';
import type { Permission } from './iam.ts';

/** A stand-in for an AWS service that speaks the JSON protocol. To add one, list it in `startLocalCloud`. */
export interface Service {
  /** The name that requests are signed for. */
  readonly name: string;
  readonly provisioners: Provisioners;
  /** For a REST service, whose action is in the path and not in `X-Amz-Target`. */
  route?(path: string, body: unknown): { action: string; input: unknown };
  /** What a function's role must allow for this call. */
  permissions(action: string, input: unknown): Permission[];
  /** Each throws `AwsError`, or a `ZodError` for malformed input. */
  readonly actions: Actions;
  stop?(): void;
}

/** What an action returns when the answer needs headers. */
export class Reply {
  readonly body: unknown;
  readonly headers: Readonly<Record<string, string>>;

  constructor(body: unknown, headers: Readonly<Record<string, string>> = {}) {
    this.body = body;
    this.headers = headers;
  }
}

/** Reaches an SDK client as an error whose `name` is `code`. */
export class AwsError extends Error {
  readonly code: string;
  readonly status: number;

  constructor(code: string, message: string, status = 400) {
    super(message);
    this.code = code;
    this.status = status;
  }
}

export type Actions = Readonly<Record<string, (input: unknown) => unknown>>;

export async function runAction({ actions }: Service, action: string, input: unknown): Promise<unknown> {
  const run = Object.hasOwn(actions, action) ? actions[action] : undefined;
  if (run) return run(input);
  const served = Object.keys(actions).join(', ');
  throw new AwsError('UnknownOperationException', `The local cloud does not serve ${action}; it has ${served}`);
}
