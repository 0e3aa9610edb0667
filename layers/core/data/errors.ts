import * as z from 'zod';

/** The message of whatever was thrown. */
export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The name by which the AWS SDK tells its errors apart. */
export function errorName(error: unknown): string {
  return error instanceof Error ? error.name : '';
}

/**
 * A failure that belongs in a record's status. `reason` becomes the condition's reason; the message says what is
 * wrong and what to do, and never holds a secret.
 */
export class Problem<Reason extends string = string> extends Error {
  readonly reason: Reason;

  constructor(reason: Reason, message: string) {
    super(message);
    this.reason = reason;
  }
}

/** A `Problem` as plain data, for storing. */
export const issueSchema = z.object({ reason: z.string(), message: z.string() });
export type Issue = z.infer<typeof issueSchema>;

/** The issue that a `Problem` stands for. Anything else is a fault of ours or of AWS, and is thrown on. */
export function issueOf(error: unknown): Issue {
  if (error instanceof Problem) return { reason: error.reason, message: error.message };
  throw error;
}

/** Runs a step, and gives either its value or the issue that stopped it. */
export async function attempt<T>(step: () => Promise<T>): Promise<{ value?: T; issue?: Issue }> {
  try {
    return { value: await step() };
  } catch (error) {
    return { issue: issueOf(error) };
  }
}

/** What `read` gives, or `undefined` for input that it refuses. The error is dropped, as it may quote a secret. */
export function tryReading<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}
