import { randomBytes, randomUUID } from 'node:crypto';
import * as z from 'zod';
import { arnOf } from '../template/account.ts';
import type { Provisioners } from '../template/deploy.ts';
import type { Permission } from './iam.ts';
import { type Actions, AwsError, type Service } from './service.ts';

const MAX_SECRET_BYTES = 65_536;
const DAY_SECONDS = 86_400;

const resourceSchema = z.object({
  Name: z.string().optional(),
  GenerateSecretString: z.object({ PasswordLength: z.number().default(32) }),
});
const valueSchema = z.object({
  SecretString: z
    .string()
    .min(1)
    .refine((text) => Buffer.byteLength(text) <= MAX_SECRET_BYTES, `the limit is ${MAX_SECRET_BYTES} bytes`)
    .optional(),
  SecretBinary: z.string().optional(),
  ClientRequestToken: z.string().optional(),
  Description: z.string().optional(),
});
const createSchema = z.object({ Name: z.string().regex(/^[\w/+=.@-]{1,512}$/) });
const secretIdSchema = z.object({ SecretId: z.string() });
const readSchema = z.object({ VersionId: z.string().optional(), VersionStage: z.string().default('AWSCURRENT') });
const deleteSchema = z.object({
  ForceDeleteWithoutRecovery: z.boolean().default(false),
  RecoveryWindowInDays: z.int().min(7).max(30).default(30),
});
const listSchema = z.object({
  IncludePlannedDeletion: z.boolean().default(false),
  Filters: z.array(z.object({ Key: z.literal('name'), Values: z.array(z.string()) })).default([]),
});

const STAGES = ['AWSCURRENT', 'AWSPREVIOUS'];

interface Version {
  readonly VersionId: string;
  readonly SecretString?: string;
  readonly SecretBinary?: string;
  readonly CreatedDate: number;
}

interface Secret {
  readonly ARN: string;
  readonly Name: string;
  readonly CreatedDate: number;
  Description?: string;
  DeletedDate?: number;
  /** In the order of `STAGES`. */
  versions: Version[];
}

const now = (): number => Date.now() / 1000;

/** Secrets, held in memory only. */
export class SecretsManager implements Service {
  readonly name = 'secretsmanager';
  readonly #secrets = new Map<string, Secret>();

  readonly provisioners: Provisioners = {
    'AWS::SecretsManager::Secret': ({ logicalId, properties }) => {
      const { Name = logicalId, GenerateSecretString } = resourceSchema.parse(properties);
      const { PasswordLength: length } = GenerateSecretString;
      const { ARN } = this.#create({ Name, SecretString: randomBytes(length).toString('hex').slice(0, length) });
      return { Ref: ARN, Id: ARN };
    },
  };

  readonly actions: Actions = {
    CreateSecret: (input) => this.#create(input),
    PutSecretValue: (input) => write(this.#undeleted(input), input),
    UpdateSecret: (input) => write(this.#undeleted(input), input),
    GetSecretValue: (input) => read(this.#undeleted(input), input),
    DescribeSecret: (input) => describe(this.#existing(input)),
    ListSecrets: (input) => this.#list(input),
    DeleteSecret: (input) => this.#delete(input),
    RestoreSecret: (input) => {
      const secret = this.#existing(input);
      secret.DeletedDate = undefined;
      return { ARN: secret.ARN, Name: secret.Name };
    },
  };

  permissions(action: string, input: unknown): Permission[] {
    const id = secretIdSchema.safeParse(input).data?.SecretId ?? createSchema.safeParse(input).data?.Name;
    return [{ action: `secretsmanager:${action}`, resource: id === undefined ? '*' : this.#arnOf(id) }];
  }

  #arnOf(id: string): string {
    if (id.startsWith('arn:')) return id;
    return this.#find(id)?.ARN ?? newArn(id);
  }

  #find(id: string): Secret | undefined {
    return this.#secrets.get(id) ?? [...this.#secrets.values()].find(({ ARN }) => ARN === id);
  }

  #existing(input: unknown): Secret {
    const secret = this.#find(secretIdSchema.parse(input).SecretId);
    if (!secret) throw new AwsError('ResourceNotFoundException', 'There is no secret of that name');
    return secret;
  }

  #undeleted(input: unknown): Secret {
    const secret = this.#existing(input);
    if (secret.DeletedDate) throw new AwsError('InvalidRequestException', 'The secret is marked for deletion');
    return secret;
  }

  #create(input: unknown): { ARN: string } {
    const { Name } = createSchema.parse(input);
    if (this.#secrets.has(Name)) {
      // A secret that is marked for deletion gives another error.
      this.#undeleted({ SecretId: Name });
      throw new AwsError('ResourceExistsException', `The secret ${Name} already exists`);
    }
    const secret = { ARN: newArn(Name), Name, CreatedDate: now(), versions: [] };
    const written = write(secret, input);
    this.#secrets.set(Name, secret);
    return written;
  }

  #delete(input: unknown): object {
    const { ForceDeleteWithoutRecovery: force, RecoveryWindowInDays: days } = deleteSchema.parse(input);
    // A forced delete succeeds even if there is no such secret.
    const secret = force ? this.#find(secretIdSchema.parse(input).SecretId) : this.#existing(input);
    if (!secret) return {};
    if (force) this.#secrets.delete(secret.Name);
    secret.DeletedDate = now();
    return { ARN: secret.ARN, Name: secret.Name, DeletionDate: now() + (force ? 0 : days * DAY_SECONDS) };
  }

  #list(input: unknown): object {
    const { Filters, IncludePlannedDeletion } = listSchema.parse(input);
    const listed = [...this.#secrets.values()]
      .filter((secret) => IncludePlannedDeletion || !secret.DeletedDate)
      .filter(({ Name }) => Filters.every(({ Values }) => Values.some((prefix) => Name.startsWith(prefix))));
    return { SecretList: listed.map(describe) };
  }
}

function newArn(name: string): string {
  return arnOf('secretsmanager', `secret:${name}-${randomBytes(3).toString('hex')}`);
}

function write(secret: Secret, input: unknown): { ARN: string; Name: string; VersionId?: string } {
  const { ClientRequestToken: VersionId = randomUUID(), Description, ...value } = valueSchema.parse(input);
  const { ARN, Name, versions } = secret;
  secret.Description = Description ?? secret.Description;
  if (!value.SecretString && !value.SecretBinary) return { ARN, Name };
  if (!versions.some((version) => version.VersionId === VersionId)) {
    secret.versions = [{ ...value, VersionId, CreatedDate: now() }, ...versions].slice(0, STAGES.length);
  }
  return { ARN, Name, VersionId };
}

function read({ ARN, Name, versions }: Secret, input: unknown): object {
  const { VersionId, VersionStage } = readSchema.parse(input);
  const at = VersionId ? versions.findIndex((one) => one.VersionId === VersionId) : STAGES.indexOf(VersionStage);
  if (!versions[at]) throw new AwsError('ResourceNotFoundException', 'The secret has no such version');
  return { ARN, Name, ...versions[at], VersionStages: [STAGES[at]] };
}

function describe({ versions, ...secret }: Secret): object {
  return {
    ...secret,
    LastChangedDate: versions[0]?.CreatedDate,
    VersionIdsToStages: Object.fromEntries(versions.map(({ VersionId }, at) => [VersionId, [STAGES[at]]])),
  };
}
