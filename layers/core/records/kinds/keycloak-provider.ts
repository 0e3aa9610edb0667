import * as z from 'zod';
import { namePatterns, pathSegment, urlProblem } from './application-fields.ts';
import { accessFrom, checked, fields, interval, localReference } from './fields.ts';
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
