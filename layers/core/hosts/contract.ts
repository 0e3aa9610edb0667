import * as z from 'zod';
import { Problem } from '#core/data';
import type { PullRequest } from '#core/state';

export const HOST_TYPES = ['github', 'gitlab', 'gitea'] as const;
export type HostType = (typeof HOST_TYPES)[number];

/** Which API a repository has, where, and which secret has its token. */
export interface HostSettings {
  readonly type: HostType;
  readonly apiUrl?: string;
  readonly secretRef?: { readonly name: string };
}

/** A link that is safe to show in a status or a chat message. */
export const linkSchema = z.url({ protocol: /^https?$/ }).max(2048);

export type { PullRequest };

export interface PullRequestText {
  readonly title: string;
  readonly body: string;
}

/** The branch that is proposed, and the one that it is to be merged into. */
export interface Branches {
  readonly branch: string;
  readonly base: string;
}

/**
 * The pull requests of one repository. No method sends more than one write, and each can be repeated. Failures are
 * `Problem`s.
 */
export interface PullRequestHost {
  /** The branch's open pull request, or else its newest. One from a fork never counts. */
  find(branches: Branches): Promise<PullRequest | undefined>;
  /** `undefined` if it was deleted. */
  get(number: number): Promise<PullRequest | undefined>;
  /** Gives the open one, if the branch has one already. */
  open(request: Branches & PullRequestText & { readonly draft: boolean }): Promise<PullRequest>;
  /** A draft stays one, and no other becomes one. */
  update(pullRequest: PullRequest, text: PullRequestText): Promise<void>;
  close(pullRequest: PullRequest): Promise<void>;
  /** Gives the names that the host does not know. Labels that people added stay. */
  addLabels(pullRequest: PullRequest, labels: readonly string[]): Promise<string[]>;
  /** Takes users, and teams as `org/team`. Gives those that cannot review; the rest are asked. */
  addReviewers(pullRequest: PullRequest, reviewers: readonly string[]): Promise<string[]>;
  /** Has the host merge it once its rules are met, which may be at once. `later`: the host cannot tell yet. */
  autoMerge(pullRequest: PullRequest): Promise<'done' | 'later'>;
  /** Does nothing if it has a comment with this key. */
  comment(pullRequest: PullRequest, key: string, text: string): Promise<void>;
  /** Throws unless the credential may open pull requests. Changes nothing. */
  checkRights(): Promise<void>;
}

export type HostReason =
  | 'AddressNotAllowed'
  | 'ApiTokenMissing'
  | 'ApiUrlInvalid'
  | 'ApiAuthenticationFailed'
  | 'ApiPermissionDenied'
  | 'ApiNotFound'
  | 'ApiRefused'
  | 'ApiRateLimited'
  | 'ApiUnreachable';

export class HostError extends Problem<HostReason> {
  /** The HTTP status, if the host answered. */
  readonly status: number | undefined;
  /** How long the host asks to be left alone. */
  readonly retryAfterMs: number | undefined;

  constructor(reason: HostReason, message: string, details: { status?: number; retryAfterMs?: number } = {}) {
    super(reason, message);
    this.status = details.status;
    this.retryAfterMs = details.retryAfterMs;
  }
}

/** Whether the host understood a request and said no, so that sending it again would not help. */
export function isRefusal(error: unknown): error is HostError {
  return error instanceof HostError && ['ApiRefused', 'ApiPermissionDenied', 'ApiNotFound'].includes(error.reason);
}
