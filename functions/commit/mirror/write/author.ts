import { digest } from '#core/data';
import type { ApiRequest } from '#core/state';

export interface Identity {
  readonly name: string;
  readonly email: string;
}

export const UNKNOWN_AUTHOR: Identity = { name: 'Unknown', email: 'unknown@backflow.invalid' };

const MAIL_ADDRESS = /^[\w.%+'-]{1,64}@[a-z0-9-]{1,63}(\.[a-z0-9-]{1,63})+$/i;
const ASSUMED_ROLE = /^arn:[\w-]+:sts::\d+:assumed-role\/([^/]+)\/(.+)$/;
const IAM_USER = /^arn:[\w-]+:iam::\d+:user\/(?:.*\/)?([^/]+)$/;
const FEDERATED_USER = /^arn:[\w-]+:sts::\d+:federated-user\/(.+)$/;

/** Keeps someone's text on one line, and visibly so, in a header, a subject or a trailer. */
export function oneLine(text: string): string {
  return text.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (char) => `\\u{${char.codePointAt(0)?.toString(16)}}`);
}

/** A name for people to read. On EKS the user name is often an ARN, or is shared by everyone with a role. */
function readableName({ user, arn = user, impersonator }: ApiRequest): string {
  if (user.startsWith('system:')) return user;
  const identity = impersonator ? user : arn;
  // The caller chooses a federated user's name, so it must not pass for an address.
  const federated = FEDERATED_USER.exec(identity)?.[1];
  if (federated) return federated.includes('@') ? `${federated} (federated)` : federated;
  if (MAIL_ADDRESS.test(user)) return user;
  const [, role, session] = ASSUMED_ROLE.exec(identity) ?? [];
  // Identity Center sets the session name itself. With any other role the caller chooses it, so the role is named too.
  if (role && session) return role.startsWith('AWSReservedSSO_') ? session : `${session} (${role})`;
  return IAM_USER.exec(identity)?.[1] ?? user;
}

/** A name that is a mail address is used as one. Any other gets an address of its own under `.invalid`. */
function addressFor(name: string): string {
  if (MAIL_ADDRESS.test(name)) return name;
  const local = name
    .replace(/[^\w+-]+/g, '.')
    .replace(/^\.|\.$/g, '')
    .slice(0, 55);
  const distinct = local === name ? local : `${local || 'user'}+${digest(name).slice(0, 8)}`;
  return `${distinct}@users.backflow.invalid`;
}

export function identityOf(request: ApiRequest): Identity {
  const name = readableName(request);
  const { displayName, email = '' } = request;
  return {
    name: oneLine(displayName?.trim() || name).replace(/[<>]/g, (char) => (char === '<' ? '‹' : '›')),
    email: MAIL_ADDRESS.test(email) ? email : addressFor(name),
  };
}
