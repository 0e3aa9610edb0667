import type { SecretLintRuleContext, SecretLintRuleCreator, SecretLintSourceCode } from '@secretlint/types';

/** Where in a text a credential starts. */
export interface Match {
  readonly index: number;
  readonly kind: string;
}

export type Matcher = (text: string) => Match[];

const RULE_PREFIX = '@secretlint/secretlint-rule-';
/** The first obeys `secretlint-disable`, and `gcp` opens files. The others find a part of what `patterns.ts` does. */
const UNUSED_RULES = ['filter-comments', 'gcp', 'basicauth', 'database-connection-string', 'privatekey'];
/** The AWS rule finds access key ids only together with the ids of accounts, roles and users, which are public. */
const RULE_OPTIONS = { allows: [], enableIDScanRule: true };
const isPublicId = (messageId: string, text: string, index: number): boolean =>
  messageId === 'AWSAccountID' || (messageId === 'AWSAccessKeyID' && !/A[KS]IA/.test(text.slice(index, index + 4)));

function sourceOf(content: string): SecretLintSourceCode {
  const unsupported = (): never => {
    throw new Error('a secretlint rule asked for a line number');
  };
  // The npm rule looks for `_authToken=` only in a file of this name.
  const filePath = '.npmrc';
  return {
    content,
    contentType: 'text',
    hasBOM: false,
    ext: '',
    filePath,
    physicalFilePath: undefined,
    getFilePath: () => filePath,
    getPhysicalFilePath: () => undefined,
    locationToRange: unsupported,
    rangeToLocation: unsupported,
    positionToIndex: unsupported,
    indexToPosition: unsupported,
  };
}

function matcherOf(rule: SecretLintRuleCreator<typeof RULE_OPTIONS>, kind: string): Matcher {
  return (text) => {
    const matches: Match[] = [];
    const context: SecretLintRuleContext = {
      sharedOptions: {},
      // A rule's own message quotes the credential.
      createTranslator: () => (messageId) => ({ message: '', messageId: String(messageId), data: undefined }),
      ignore: () => {},
      report: ({ message, range: [index] }) => {
        if (!isPublicId(message.messageId, text, index)) matches.push({ index, kind });
      },
    };
    rule.create(context, RULE_OPTIONS).file?.(sourceOf(text));
    return matches;
  };
}

/**
 * The rules of secretlint's recommended preset. They run without `@secretlint/core`, whose profiler keeps
 * performance marks for every text.
 */
export async function loadVendorMatchers(): Promise<Matcher[]> {
  const { rules } = await import('@secretlint/secretlint-rule-preset-recommend');
  return rules.flatMap((rule) => {
    const name = rule.meta.id.replace(RULE_PREFIX, '');
    return UNUSED_RULES.includes(name) ? [] : [matcherOf(rule, `${name} credential`)];
  });
}
