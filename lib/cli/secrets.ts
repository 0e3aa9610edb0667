import { DeleteSecretCommand, RestoreSecretCommand } from '@aws-sdk/client-secrets-manager';
import { attempt, collect, errorName, isJsonObject, type Json, textAt } from '#core/data';
import { type RecordItem, type RecordRef, specMap } from '#core/records';
import type { Installation } from './installation.ts';
import type { SecretDocument } from './record-file.ts';

/** The shortest that Secrets Manager offers. */
export const RECOVERY_DAYS = 7;

function secretsIn(value: Json | undefined): string[] {
  if (Array.isArray(value)) return value.flatMap(secretsIn);
  if (!isJsonObject(value)) return [];
  return [textAt(value, ['secretRef', 'name']) ?? [], ...Object.values(value).map(secretsIn)].flat();
}

/** The names of the secrets that a record refers to. */
export async function secretsOf({ spec }: RecordItem): Promise<string[]> {
  return secretsIn((await attempt(async () => specMap(spec))).value);
}

/** Nothing watches Secrets Manager, so the records that use a changed secret have to be asked to look again. */
export async function usersOf({ records }: Installation, namespace: string, name: string): Promise<RecordRef[]> {
  const users: RecordRef[] = [];
  for (const item of await collect(records.list({ namespace }))) {
    if ((await secretsOf(item)).includes(name)) users.push(item.ref);
  }
  return users;
}

/** A deleted secret keeps its name until its recovery window ends, so it is restored and then overwritten. */
export async function writeSecret(
  { secrets, secretsClient }: Installation,
  { namespace, name, data }: SecretDocument,
): Promise<'created' | 'configured' | 'unchanged'> {
  try {
    return await secrets.write(namespace, name, data);
  } catch (error) {
    if (!['InvalidRequestException', 'ResourceExistsException'].includes(errorName(error))) throw error;
    await secretsClient.send(new RestoreSecretCommand({ SecretId: secrets.idOf(namespace, name) }));
    await secrets.write(namespace, name, data);
    return 'created';
  }
}

/** `false` if there is no such secret. */
export async function deleteSecret(installation: Installation, namespace: string, name: string): Promise<boolean> {
  const SecretId = installation.secrets.idOf(namespace, name);
  const { issue } = await attempt(() => installation.secrets.readText(SecretId));
  if (issue?.reason === 'SecretNotFound') return false;
  await installation.secretsClient.send(new DeleteSecretCommand({ SecretId, RecoveryWindowInDays: RECOVERY_DAYS }));
  return true;
}
