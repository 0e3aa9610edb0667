import * as z from 'zod';
import { ACCOUNT } from '../template/account.ts';
import type { Attributes, Provisioners, Resource } from '../template/deploy.ts';
import { isAllowed, type Permission, policyDocumentSchema, type Statement } from './policy.ts';

const policySchema = z.object({ PolicyDocument: policyDocumentSchema, Roles: z.array(z.string()).default([]) });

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

  allows(arn: string, permission: Permission): boolean {
    return isAllowed(this.#statements.get(arn) ?? [], permission);
  }

  #attach({ properties }: Resource): Attributes {
    const { PolicyDocument, Roles: names } = policySchema.parse(properties);
    for (const arn of names.map(roleArn)) {
      this.#statements.set(arn, [...(this.#statements.get(arn) ?? []), ...PolicyDocument.Statement]);
    }
    return {};
  }
}
