import type { HttpClient } from '#core/net';
import type { Deadline } from '../base/limits.ts';

export interface Authorizer {
  /** The value of the `Authorization` header. */
  header(client: HttpClient, deadline: Deadline): Promise<string>;
  /** What must be kept out of messages. */
  secrets(): string[];
  /** Drops a token that the host refused. */
  forget(): void;
}

export function fixedAuthorizer(header: string, secrets: string[]): Authorizer {
  return { header: async () => header, secrets: () => secrets, forget: () => {} };
}

export function basicAuthorizer(username: string, password: string): Authorizer {
  const encoded = Buffer.from(`${username}:${password}`).toString('base64');
  // Some hosts take the token as the user name, beside a fixed password.
  const token = password === 'x-oauth-basic' ? username : password;
  const urlEncodedToken = new URLSearchParams({ '': token }).toString().slice(1);
  return fixedAuthorizer(`Basic ${encoded}`, [encoded, token, urlEncodedToken]);
}
