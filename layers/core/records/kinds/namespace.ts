import * as z from 'zod';
import { fields, textMap } from './fields.ts';
import { defineKind } from './kind-definition.ts';

export const Namespace = defineKind({
  spec: fields({
    labels: textMap.default({}).describe('What `accessFrom.selector` matches. `apply` adds `metadata.labels`.'),
  }),
  facts: z.object({}),
});
