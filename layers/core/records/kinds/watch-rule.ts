import * as z from 'zod';
import { OPERATIONS, type Operation } from '#core/rules';
import { checked, choice, fields, flag, list, localReference, namespaceName, selector, text, word } from './fields.ts';
import { defineKind } from './kind-definition.ts';

const resource = checked((input) =>
  /^(\*|[a-z0-9][a-z0-9.-]*)$/i.test(input)
    ? undefined
    : `${JSON.stringify(input)} is not a resource; use a plural name such as "deployments" or "deployments.apps", or "*"`,
).transform((name) => name.toLowerCase());

const orAll = (values: string[]): string[] => (values.length > 0 ? values : ['*']);

const common = {
  resources: list(resource)
    .refine((names) => names.length > 0, 'must list at least one resource, or "*"')
    .describe('Plural names, or `*` for everything but the noise list.'),
  apiGroups: list(text.transform((group) => (group === 'core' ? '' : group)))
    .transform(orAll)
    .prefault([])
    .describe('`""` is the core group. Default: every group that serves the resource.'),
  apiVersions: list(word)
    .transform(orAll)
    .prefault([])
    .describe('The version to mirror at. Default: the preferred one.'),
  operations: list(choice([...OPERATIONS, '*']))
    .transform((chosen): Operation[] =>
      OPERATIONS.filter((operation) => chosen.length === 0 || chosen.includes('*') || chosen.includes(operation)),
    )
    .prefault([])
    .describe('`CREATE`, `UPDATE`, `DELETE`. Default: all.'),
  labelSelector: selector.prefault({}).describe('Only objects with these labels.'),
  names: list(word)
    .refine((names) => names.length > 0, 'must list at least one name; leave it out for all')
    .optional()
    .describe('Only objects with these names; `*` matches any text.'),
  excludeResources: list(resource).default([]).describe('Types to leave out.'),
  excludeNames: list(word).default([]).describe('Object names to leave out; `*` matches any text.'),
  includeGenerated: flag.default(false).describe('Also mirror objects that a controller owns or generates.'),
};

const namespaced = {
  sourceNamespace: checked((input) =>
    input === '*' || namespaceName.safeParse(input).success ? undefined : 'must be the name of a namespace, or "*"',
  )
    .optional()
    .describe("A cluster namespace, or `*`. Default: the rule's own, or `*` beside `namespaceSelector`."),
  namespaceSelector: selector.optional().describe('Only namespaces with these labels.'),
  excludeNamespaces: list(word).default([]).describe('Namespaces to leave out; `*` matches any text.'),
};

const MAX_RULES = 100;

function ruleSpec<Entry>(
  entry: z.ZodType<Entry, unknown>,
): z.ZodType<{ targetRef: { name: string }; rules: Entry[] }, unknown> {
  return fields({
    targetRef: localReference.describe('The `GitTarget` that these objects go to.'),
    rules: z.array(entry).min(1, 'must hold at least one rule').max(MAX_RULES),
  });
}

const notHere = 'a ClusterWatchRule is for cluster-scoped types; use a WatchRule for namespaced ones';

export const WatchRule = defineKind({ spec: ruleSpec(fields({ ...common, ...namespaced })), facts: z.object({}) });

export const ClusterWatchRule = defineKind({
  spec: ruleSpec(fields(common, new Map(Object.keys(namespaced).map((key) => [key, notHere])))),
  facts: z.object({}),
});
