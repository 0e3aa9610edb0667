import * as z from 'zod';
import { matchesGlob } from '#core/data';
import { ACCOUNT } from '../template/account.ts';
import type { Attributes, Provisioners, Resource } from '../template/deploy.ts';

/** One thing that a call must be allowed to do. */
export interface Permission {
  /** Such as `dynamodb:Query`. */
  readonly action: string;
  readonly resource: string;
  /** The values of condition keys. */
  readonly context?: Readonly<Record<string, readonly string[]>>;
}

const oneOrMany = z.union([z.string().transform((one) => [one]), z.array(z.string())]);

// Strict, so that an element that is not evaluated here, such as NotAction, cannot pass unnoticed.
const statementSchema = z.strictObject({
  Sid: z.string().optional(),
  Effect: z.enum(['Allow', 'Deny']),
  Action: oneOrMany,
  Resource: oneOrMany,
  Condition: z.record(z.string(), z.record(z.string(), oneOrMany)).default({}),
});
type Statement = z.infer<typeof statementSchema>;

const policySchema = z.object({
  PolicyDocument: z.object({ Statement: z.array(statementSchema) }),
  Roles: z.array(z.string()).default([]),
});

const COMPARISONS: Readonly<Record<string, (expected: string, value: string) => boolean>> = {
  StringEquals: (expected, value) => expected === value,
  StringLike: matchesGlob,
};

function holds(operator: string, expected: readonly string[], values: readonly string[]): boolean {
  const compare = COMPARISONS[operator.replace('ForAllValues:', '')];
  if (!compare) throw new Error(`The local cloud cannot evaluate ${operator}; add it to lib/local/services/iam.ts`);
  const matches = (value: string): boolean => expected.some((one) => compare(one, value));
  return operator.startsWith('ForAllValues:') ? values.every(matches) : values.some(matches);
}

function applies(statement: Statement, { action, resource, context = {} }: Permission): boolean {
  return (
    statement.Action.some((pattern) => matchesGlob(pattern.toLowerCase(), action.toLowerCase())) &&
    statement.Resource.some((pattern) => matchesGlob(pattern, resource)) &&
    Object.entries(statement.Condition).every(([operator, keys]) =>
      Object.entries(keys).every(([key, expected]) => holds(operator, expected, context[key] ?? [])),
    )
  );
}

/** The function that makes a call, and its role. */
export interface Caller {
  readonly functionName: string;
  readonly roleArn: string;
}

function roleArn(name: string): string {
  return `arn:aws:iam::${ACCOUNT}:role/${name}`;
}

/** The template's roles, and what their policies allow. */
export class Roles {
  readonly #statements = new Map<string, Statement[]>();

  readonly provisioners: Provisioners = {
    'AWS::IAM::Role': ({ logicalId }) => ({ Ref: logicalId, Arn: roleArn(logicalId) }),
    'AWS::IAM::Policy': (resource) => this.#attach(resource),
    'AWS::IAM::ManagedPolicy': (resource) => this.#attach(resource),
  };

  /** IAM's rule for identity policies: some statement allows it, and none denies it. */
  allows(arn: string, permission: Permission): boolean {
    const applying = (this.#statements.get(arn) ?? []).filter((statement) => applies(statement, permission));
    return applying.length > 0 && applying.every(({ Effect }) => Effect === 'Allow');
  }

  #attach({ properties }: Resource): Attributes {
    const { PolicyDocument, Roles: names } = policySchema.parse(properties);
    for (const arn of names.map(roleArn)) {
      this.#statements.set(arn, [...(this.#statements.get(arn) ?? []), ...PolicyDocument.Statement]);
    }
    return {};
  }
}
