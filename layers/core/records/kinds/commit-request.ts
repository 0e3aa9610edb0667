import * as z from 'zod';
import { fields, localReference } from './fields.ts';
import { defineKind } from './kind-definition.ts';

const MAX_MESSAGE = 8192;

export const CommitRequest = defineKind({
  spec: fields({
    targetRef: localReference.describe('The `GitTarget` whose commit window ends now.'),
    message: z
      .string()
      .trim()
      .max(MAX_MESSAGE)
      .refine(
        (text) => !/^[^\S\n]*(Backflow-[\w-]*|Co-authored-by)[^\S\n]*:/im.test(text),
        "has a line that reads as one of Backflow's trailers; reword it",
      )
      .optional()
      .describe('In place of the default message. Trailers are still added.'),
  }),
  immutable: ['targetRef', 'message'],
  facts: z.object({
    /** The uid of the target in whose lane it was journaled. */
    submittedTo: z.string().optional(),
  }),
});
