import validVersion from 'semver/functions/valid.js';
import * as z from 'zod';
import { branchNameProblem, parseRepositoryUrl } from '#core/git/url';
import { normalizeFolder } from '#core/paths';
import { parameters, releaseName, urlProblem, versionConstraint } from './application-fields.ts';
import {
  accessFrom,
  checked,
  fields,
  flag,
  list,
  namespaceName,
  parsed,
  parseProblem,
  recordName,
  word,
} from './fields.ts';
import { defineKind } from './kind-definition.ts';

const dependency = fields({
  name: recordName.describe('Another `HelmApplication`.'),
  namespace: namespaceName.optional().describe("Default: this record's."),
  version: versionConstraint.prefault('*').describe('The versions of it that will do.'),
});

const version = fields({
  version: checked((input) =>
    validVersion(input) ? undefined : 'must be an exact semantic version, such as 1.2.0',
  ).describe("With `chart`, the chart's version."),
  repo: word.describe('A chart repository (`https://`, `oci://`) or, with `path`, a Git repository.'),
  chart: checked((input) => (/^\w[\w.-]*(\/\w[\w.-]*)*$/.test(input) ? undefined : "must be a chart's name"))
    .optional()
    .describe("The chart's name."),
  path: parsed((input) => normalizeFolder(input) || '.', word)
    .optional()
    .describe("The chart's folder in Git."),
  branch: checked(branchNameProblem).optional().describe('Required with `path`.'),
  fluxSecretName: recordName
    .optional()
    .describe("For a private repository under Flux: a Secret in the driver's namespace."),
  releaseName,
  parameters,
  namespace: namespaceName.optional().describe('Where to install it, unless the application says otherwise.'),
  createNamespace: flag.default(false).describe('Create that namespace if it is missing.'),
  serverSideApply: flag.optional().describe("Default: the CD tool's own."),
  dependencies: list(dependency).default([]).describe('What must be installed first.'),
}).transform(({ repo, chart, path, branch, ...rest }, context) => {
  const refuse = (message: string, ...at: string[]): never => {
    context.issues.push({ code: 'custom', message, path: at, input: undefined });
    return z.NEVER;
  };
  const source =
    chart && !path && !branch
      ? { type: 'chart' as const, repo, chart }
      : !chart && path && branch && { type: 'git' as const, repo, path, branch };
  if (!source) return refuse('set either chart, or path and branch');
  const problem =
    source.type === 'git' ? parseProblem(parseRepositoryUrl, repo) : urlProblem(repo, ['https', 'http', 'oci']);
  return problem ? refuse(problem, 'repo') : { ...rest, source };
});

export const HelmApplication = defineKind({
  queue: 'provision',
  spec: fields({
    versions: list(version)
      .refine((all) => all.length > 0, 'must list at least one version')
      .superRefine((all, context) => {
        const versions = all.map((one) => validVersion(one.version));
        const twice = versions.find((one, index) => versions.indexOf(one) !== index);
        if (twice) context.addIssue({ code: 'custom', message: `lists ${twice} twice; remove one` });
      })
      .describe('The versions that can be installed, in any order.'),
    accessFrom,
  }),
  facts: z.object({}),
});
