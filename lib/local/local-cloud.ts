import type { StackOptions } from '../stack/props.ts';
import type { Interceptor, PolicyViolation } from './aws-endpoint.ts';
import type { FunctionOverride } from './lambda/functions.ts';
import type { BusEvent } from './services/event-bridge.ts';
import type { HookHandler } from './services/lambda-api.ts';
import type { MessageInterceptor } from './services/sqs.ts';

export interface LocalCloudOptions {
  /** Gets the CA certificate, and each function's log under `logs`. */
  readonly dir: string;
  /** Loopback and plain-HTTP remotes are allowed unless these say otherwise. `vpc` and `domain` are left out. */
  readonly props?: StackOptions;
  /** False leaves the schedules to `runSchedule`. */
  readonly schedule?: boolean;
  /** How long what a handler failed on waits for its next delivery, in place of the visibility timeout. @default 1000 */
  readonly retryDelayMs?: number;
  /** By function name. */
  readonly overrides?: Readonly<Record<string, FunctionOverride>>;
  /** For every function's process. */
  readonly nodeFlags?: readonly string[];
  /** Stand-ins for the functions in `props.applicationHooks`, by name. */
  readonly hooks?: Readonly<Record<string, HookHandler>>;
}

export interface LocalCloud {
  readonly ingressUrl: string;
  /** The certificate to trust for `ingressUrl`. */
  readonly caFile: string;
  /** Points the command line, an SDK or the `aws` CLI at this cloud. */
  readonly env: Readonly<Record<string, string>>;
  /** SDK calls so far, as in `calls.ingress['dynamodb:GetItem']`. */
  readonly calls: Readonly<Record<string, Readonly<Record<string, number>>>>;
  /** What has been put on the event bus so far, oldest first. */
  readonly events: readonly BusEvent[];
  /** The calls that a function's role refused. */
  policyViolations(): PolicyViolation[];
  /** How many invocations of a function have begun. */
  invocations(functionName: string): number;
  /** The milliseconds that a function's invocations have taken. */
  runTime(functionName: string): number;
  /** Returns the handler's result, and rejects if it fails. */
  invoke(functionName: string, event: unknown): Promise<unknown>;
  /** As a log subscription invokes: with retries, then the failure destination. Resolves after those. */
  invokeAsync(functionName: string, event: unknown): Promise<void>;
  /** Fires a function's schedule now, by default `inventory`'s. Resolves when it returns, and rejects if it fails. */
  runSchedule(functionName?: string): Promise<void>;
  /** Resolves when no invocation runs and no message or stream record is ready. Delayed messages do not count. */
  idle(): Promise<void>;
  /** Kills every process of a function. Their messages are delivered again at once. */
  killFunction(functionName: string): Promise<void>;
  /** Returns a function that removes the interceptor. */
  intercept(interceptor: Interceptor): () => void;
  /** Returns a function that removes the interceptor. */
  interceptMessages(interceptor: MessageInterceptor): () => void;
  stop(): Promise<void>;
}
