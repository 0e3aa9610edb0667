import { Problem } from '#core/data';
import { YamlError } from '#core/manifest/yaml';
import type { FolderProblem } from './contract.ts';

export type RefusalReason =
  | 'AmbiguousIdentity'
  | 'AmbiguousNamespace'
  | 'BuildsPostponed'
  | 'DuplicateIdentity'
  | 'EncryptedDocument'
  | 'KustomizeConflict'
  | 'KustomizeUnsupported'
  | 'PathBlocked'
  | 'PathFiltered'
  | 'PathIgnored'
  | 'PlainSecret'
  | 'SharedAnchor'
  | 'UneditableFile'
  | 'UnreadableFile';

/** A refusal that one file causes. */
export class FileProblem extends Problem<RefusalReason> {
  readonly problem: FolderProblem;

  constructor(reason: RefusalReason, problem: FolderProblem) {
    const { path, line, message } = problem;
    super(reason, line === undefined ? `${path}: ${message}` : `${path}:${line}: ${message}`);
    this.problem = problem;
  }
}

export function refusal(reason: RefusalReason, message: string): Problem<RefusalReason> {
  return new Problem(reason, message);
}

/** Runs a reading or an edit of one file, and adds the file's name to what the YAML layer refuses. */
export function inFile<Result>(path: string, reason: RefusalReason, action: () => Result): Result {
  try {
    return action();
  } catch (error) {
    if (!(error instanceof YamlError)) throw error;
    const problem = { path, line: error.line, message: error.message.replace(/^line \d+: /, '') };
    throw new FileProblem(error.reason === 'SharedAnchor' ? error.reason : reason, problem);
  }
}
