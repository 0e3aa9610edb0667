import * as z from 'zod';
import { namePatterns, pathSegment, urlProblem } from './application-fields.ts';
import { accessFrom, checked, choice, fields, interval, localReference, word } from './fields.ts';
import { defineKind } from './kind-definition.ts';

export const KeycloakProvider = defineKind({
  queue: 'provision',
  spec: fields({
    url: checked((url) => urlProblem(url, ['https', 'http'])).describe("The server's address, without `/realms`."),
    realm: pathSegment.describe('The realm of the users and clients.'),
    loginRealm: pathSegment.optional().describe("The realm of Backflow's own client. Default: `realm`."),
    secretRef: localReference.describe('A secret with `clientId`, `clientSecret` and optionally `ca`.'),
    interval: interval.prefault('5m').describe('Time between comparisons of an unchanged application.'),
    accessFrom,
    allowedClients: namePatterns
      .default(['{namespace}', '{namespace}.*'])
      .describe('The clients whose roles outsiders may manage.'),
  }),
  facts: z.object({
    /** Changes when its credential does. */
    credential: z.string().optional(),
  }),
});
export const AccessBinding = defineKind({
  queue: 'provision',
  spec: fields({
    applicationRef: localReference.describe('An `Application` with `access`.'),
    user: word.pipe(z.string().max(255).toLowerCase()).describe('A Keycloak user name, in any letter case.'),
    role: choice(['owner', 'viewer']).describe('An owner gets the admin and user roles, a viewer the user role.'),
  }),
  facts: z.object({}),
});
