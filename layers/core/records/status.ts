import * as z from 'zod';
import { type Issue, timestamp } from '#core/data';

export const conditionSchema = z.object({
  type: z.string(),
  status: z.enum(['True', 'False', 'Unknown']),
  reason: z.string(),
  message: z.string(),
  observedGeneration: z.number(),
  lastTransitionTime: z.string(),
});
export type Condition = z.infer<typeof conditionSchema>;

/** A condition as a reconciler states it. */
export type ConditionState = Pick<Condition, 'type' | 'status' | 'reason' | 'message'>;

/** The fields that every status has. A status is for people to read: no decision of ours rests on it. */
export const statusSchema = z.looseObject({
  observedGeneration: z.number(),
  /** The `specHash` that this status is about. */
  observedSpecHash: z.string(),
  lastHandledReconcileAt: z.string().optional(),
  conditions: z.array(conditionSchema),
  /** Things worth knowing that stop nothing. */
  warnings: z.array(z.string()).optional(),
});
export type Status = z.infer<typeof statusSchema>;

/** True with the message `success`, unless there is an issue, which then gives the reason and message. */
export function condition(type: string, issue: Issue | undefined, success: string): ConditionState {
  const { reason, message } = issue ?? { reason: 'Succeeded', message: success };
  return { type, status: issue ? 'False' : 'True', reason, message };
}

/** A status leaves out a list that is empty. */
export function unlessEmpty<T>(items: T[] | undefined): T[] | undefined {
  return items?.length ? items : undefined;
}

const MAX_MESSAGE = 4000;

/** Stamps conditions, keeping the transition time of those whose status did not change. */
export function setConditions(
  previous: readonly Condition[],
  states: readonly ConditionState[],
  observedGeneration: number,
  now: number,
): Condition[] {
  return states.map((state) => {
    const same = previous.find(({ type, status }) => type === state.type && status === state.status);
    const lastTransitionTime = same?.lastTransitionTime ?? timestamp(now);
    return { ...state, message: state.message.slice(0, MAX_MESSAGE), observedGeneration, lastTransitionTime };
  });
}
