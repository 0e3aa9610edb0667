import * as z from 'zod';
import { RECEIVER_TYPES } from '#core/state';
import { choice, fields, localReference } from './fields.ts';
import { defineKind } from './kind-definition.ts';

export const GitReceiver = defineKind({
  spec: fields({
    type: choice(RECEIVER_TYPES).describe(
      'The Git host that posts, which decides how a delivery is verified and read.',
    ),
    secretRef: localReference.describe('A secret with the key `token`: the secret that the webhook was given.'),
  }),
  facts: z.object({}),
});
