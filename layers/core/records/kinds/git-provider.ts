import * as z from 'zod';
import { issueSchema } from '#core/data';
import { parseRepositoryUrl } from '#core/git/url';
import { parseTemplate } from '#core/template';
import { accessFrom, checked, duration, fields, list, localReference, parseProblem, word } from './fields.ts';
import { defineKind } from './kind-definition.ts';

const url = checked((input) => parseProblem(parseRepositoryUrl, input));
const template = checked((input) => parseProblem(parseTemplate, input), z.string());

export const GitProvider = defineKind({
  spec: fields({
    url: url.describe('The repository, over HTTPS or SSH.'),
    secretRef: localReference.optional().describe('A secret with the credentials.'),
    allowedBranches: list(word)
      .refine((patterns) => patterns.length > 0, 'must list at least one branch')
      .describe('Branches that may be written. `*` matches within a segment, `**` across segments.'),
    accessFrom,
    allowedPaths: list(word).default(['{namespace}/**']).describe('Where outsiders may read and write.'),
    push: fields({
      commitWindow: duration
        .prefault('2s')
        .describe("Quiet time that ends an author's burst. `0s` gives a commit per change."),
      minInterval: duration.prefault('10s').describe('Least time between pushes to the repository.'),
    }).prefault({}),
    commit: fields({
      committer: fields({
        name: word.default('Backflow'),
        email: word.default('backflow@backflow.invalid'),
      }).prefault({}),
      message: fields({
        template: template.optional().describe("A Go template for a commit's subject and body."),
        snapshotTemplate: template.optional().describe('The same for a first snapshot.'),
      }).prefault({}),
      signing: fields({
        secretRef: localReference
          .optional()
          .describe('A secret with an SSH private key. Without it, nothing is signed.'),
      }).optional(),
    }).prefault({}),
  }),
  facts: z.object({
    invalid: issueSchema.optional(),
    /** Changes when its credentials do. */
    credential: z.string().optional(),
  }),
});
