import { SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import { SecretStore } from '#core/remotes';
import { AWS_CLIENT_OPTIONS, type Services } from '#core/runtime';
import type { Receiver } from '#core/state';

let client: SecretsManagerClient | undefined;

/** A receiver's valid tokens. Throws a `Problem` if the secret is unusable. */
export function readTokens({ settings }: Services, { namespace, secretName }: Receiver): Promise<string[]> {
  client ??= new SecretsManagerClient(AWS_CLIENT_OPTIONS);
  return new SecretStore(client, settings.installation).readTokens(namespace, secretName);
}
