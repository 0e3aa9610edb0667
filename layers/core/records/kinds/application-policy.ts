import * as z from 'zod';
import { namePatterns } from './application-fields.ts';
import { fields } from './fields.ts';
import { defineKind } from './kind-definition.ts';

/** Bounds what outsiders install through the `KubeProvider` of the same name. Without one, the defaults hold. */
export const ApplicationPolicy = defineKind({
  queue: 'provision',
  spec: fields({
    catalogueNamespaces: namePatterns.default(['*']).describe('The namespaces whose `HelmApplication`s they may use.'),
    driverNamespaces: namePatterns.default(['*']).describe('Where their CD objects may be.'),
    namespaces: namePatterns.default(['*']).describe('Where their releases may be.'),
    projects: namePatterns.default(['default']).describe('Argo CD projects.'),
    destinations: namePatterns.default([]).describe('Remote clusters.'),
  }),
  facts: z.object({}),
});
