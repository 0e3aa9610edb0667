import type { Issue, JsonObject } from '#core/data';
import type { FileTree } from '#core/git';
import type { ListedType } from '#core/kube';
import type { Overrides, Transform } from '#core/manifest/applier';
import type { ClaimBinding } from '#core/state';
import type { Applier } from './applier.ts';
import type { Hold, Request } from './hold.ts';

/** What an applier applies. */
export interface Source {
  readonly url: string;
  /** `undefined` is the repository's default branch. */
  readonly branch: string | undefined;
  readonly path: string;
  /** The folders and files outside `path` that its settings name on the same branch. */
  readonly reads?: readonly string[];
  /** What an Argo CD application renders, if it has a chart or several sources. */
  readonly application?: JsonObject;
  readonly transforms: readonly Transform[];
  readonly overrides?: Overrides;
  /** It fills in `${…}`. */
  readonly substitutes?: boolean;
  /** What to do, if it cannot apply an encrypted file, or if it refuses a commit that is not signed. */
  readonly encryptionFix?: string;
  readonly signatureFix?: string;
  /** The only folders that it fetches. */
  readonly checkout?: readonly string[];
  /** The gitignore patterns by which it skips files: those in files of this name, and then its own. */
  readonly ignores?: { readonly file: string; readonly patterns: string };
}

/** Where a target writes. */
export type TargetFolder = Pick<Source, 'url' | 'path'>;

/** How far one step of an operation has come. */
export type Progress =
  /** `notBegun` says that the applier has the request, and may take it up at any later time. */
  | { readonly state: 'waiting'; readonly message: string; readonly notBegun?: boolean }
  | { readonly state: 'done'; readonly commit?: string }
  | { readonly state: 'failed'; readonly issue: Issue };

/**
 * All that differs between Flux and Argo CD. Every step may be repeated, and failures are `Problem`s. An applier's
 * sync switch is the field that turns automatic sync off: `spec.suspend`, or `spec.syncPolicy.automated.enabled`.
 */
export interface Driver {
  readonly kind: ClaimBinding['applier']['kind'];
  readonly type: ListedType;
  /** The value of the switch that turns automatic sync off. */
  readonly offValue: boolean;
  /** Whether applying means turning the switch on for a while. If not, a switch that is off is never written. */
  readonly resumes: boolean;

  /** Whether the map that contains the switch exists. */
  hasSwitch(object: JsonObject): boolean;
  isOff(object: JsonObject): boolean;
  /** An annotation that makes the applier acknowledge a token. */
  readonly tokenAnnotation?: string;
  /** Names the controller that generates the applier and would reset its switch, if there is one. */
  generatorOf?(applier: Applier): Promise<string | undefined>;
  /** Names what starts the applier's syncs whatever its switch says, and how to end that. */
  syncedBy?(applier: Applier): Promise<string | undefined>;
  /** The commit that the applier last applied with success, whoever asked it to. */
  appliedCommit(applier: Applier, source: Source): string | undefined;

  /**
   * Throws `UnsupportedSource` for what cannot be modelled. `sameNamespace` forbids a source in another one. Of several
   * sources it gives that of the `targets`.
   */
  readSource(applier: Applier, sameNamespace: boolean, targets: readonly TargetFolder[]): Promise<Source>;
  /** Whether the folder has anything for this applier to apply. */
  hasContent(applier: Applier, tree: FileTree, path: string): Promise<boolean>;
  /** Whether other appliers wait until this one has applied the commit. */
  isAwaited?(applier: Applier, commit: string): Promise<boolean>;

  /** `done` once the applier can start, with the commit that it would then apply. */
  prepare(applier: Applier, request: Request): Promise<Progress>;
  start(applier: Applier, request: Request, hold: Hold, source: Source): Promise<void>;
  /** `undefined` if the applier has no trace of the request. */
  follow(applier: Applier, request: Request): Promise<Progress | undefined>;
  /** Turns the switch off again. `true` once it is off and no apply is still running. */
  settle(applier: Applier, token: string, hold: Hold): Promise<boolean>;
}

/** The reason for an apply that a deployment freeze kept from starting. */
export const WINDOW_CLOSED = 'SyncWindowClosed';

export function waiting(message: string): Progress {
  return { state: 'waiting', message };
}

export function failure(reason: string, message: string): Progress {
  return { state: 'failed', issue: { reason, message } };
}
