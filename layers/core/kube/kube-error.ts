import { Problem } from '#core/data';

export type KubeErrorReason =
  | 'Unauthorized'
  | 'Forbidden'
  | 'Unreachable'
  | 'AddressNotAllowed'
  | 'TypeNotFound'
  | 'NotFound'
  | 'Conflict'
  | 'Invalid'
  | 'Expired'
  | 'BadResponse'
  | 'Throttled'
  | 'ServerError';

type Details = Pick<KubeError, 'status' | 'retryAfterMs' | 'missingName'>;

/** A failed call to a cluster. */
export class KubeError extends Problem<KubeErrorReason> {
  /** The HTTP status, if the server answered with an error. */
  readonly status?: number;
  /** The wait that the server asked for, as in `Retry-After`. */
  readonly retryAfterMs?: number;
  /** For `NotFound`, the name of the missing object, which may be the namespace. */
  readonly missingName?: string;

  constructor(reason: KubeErrorReason, message: string, details: Details = {}) {
    super(reason, message);
    this.status = details.status;
    this.retryAfterMs = details.retryAfterMs;
    this.missingName = details.missingName;
  }
}

/** A response over the size limit, which for a list means that the page must be smaller. */
export class OversizeError extends KubeError {
  constructor(action: string, limit: number) {
    super('BadResponse', `cannot ${action}: the response is over the limit of ${limit} bytes`);
  }
}
