import { errorName, messageOf } from '#core/data';

const BAD_CREDENTIALS = /^(UnrecognizedClient|InvalidClientTokenId|InvalidSignature|SignatureDoesNotMatch)/;
const NO_ROUTE = /ECONNREFUSED|ENOTFOUND|EAI_AGAIN|ETIMEDOUT|ENETUNREACH|EHOSTUNREACH/;

export function isDenied(error: unknown): boolean {
  return errorName(error).startsWith('AccessDenied');
}

/** What went wrong and what to do about it, for the failures whose message from the AWS SDK does not say. */
export function explainError(error: unknown, recordsTable: string = 'of records'): string {
  const [name, message] = [errorName(error), messageOf(error)];
  if (message === 'Region is missing') {
    return 'No AWS region is set; pass --region, set AWS_REGION, or give your profile a region';
  }
  if (name === 'CredentialsProviderError' || name === 'TokenProviderError') {
    return `No usable AWS credentials (${message}); pass --profile, run "aws sso login", or export the environment that "backflow dev" prints`;
  }
  if (name.startsWith('ExpiredToken')) return 'Your AWS credentials have expired; sign in again';
  if (BAD_CREDENTIALS.test(name))
    return `AWS does not accept your credentials (${message}); check --profile and your keys`;
  if (isDenied(error)) {
    return `AWS refused: ${message}. With a grant on one namespace, pass it with -n; otherwise ask for that permission`;
  }
  if (name === 'ResourceNotFoundException') {
    return `The table ${recordsTable} does not exist in this account and region; deploy Backflow, or check --region, --profile and --installation`;
  }
  const code = error instanceof Error && 'code' in error ? String(error.code) : '';
  if (name === 'TimeoutError' || NO_ROUTE.test(code)) {
    return `Cannot reach AWS (${message || code}); check the network and the region, or if AWS_ENDPOINT_URL is set, that "backflow dev" still runs`;
  }
  return message;
}
