import * as z from 'zod';
import { choice, fields, localReference, word } from './fields.ts';
import { defineKind } from './kind-definition.ts';

export const AccessBinding = defineKind({
  queue: 'provision',
  spec: fields({
    applicationRef: localReference.describe('An `Application` with `access`.'),
    user: word.pipe(z.string().max(255).toLowerCase()).describe('A Keycloak user name, in any letter case.'),
    role: choice(['owner', 'viewer']).describe('An owner gets the admin and user roles, a viewer the user role.'),
  }),
  facts: z.object({}),
});
