import type { Deadline } from '../base/limits.ts';
import type { Clean } from './pkt-line.ts';

export type Service = 'git-upload-pack' | 'git-receive-pack';

/** The requests of one call, under one deadline. The host remembers nothing from one exchange to the next. */
export interface Session {
  readonly deadline: Deadline;
  readonly clean: Clean;
  advertise(service: Service): Promise<Buffer>;
  /** Throws `LimitExceeded` as soon as the reply passes `maxBytes`. */
  exchange(service: Service, request: Buffer, maxBytes?: number): Promise<Buffer>;
  close(): void;
}

export interface Transport {
  connect(deadline: Deadline): Promise<Session>;
}
