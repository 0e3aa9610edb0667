/** Allows `burst` calls at once and `qps` a second after that, in the order in which they ask. */
export class TokenBucket {
  readonly #perMs: number;
  readonly #burst: number;
  #tokens: number;
  #countedAt = 0;

  constructor(qps: number, burst: number) {
    this.#perMs = qps / 1000;
    this.#burst = burst;
    this.#tokens = burst;
  }

  /** Reserves a token and returns the milliseconds until it is available; `undefined` if that is past `deadline`. */
  reserve(now: number, deadline: number): number | undefined {
    this.#tokens = Math.min(this.#burst, this.#tokens + Math.max(0, now - this.#countedAt) * this.#perMs);
    this.#countedAt = now;
    const wait = Math.max(0, (1 - this.#tokens) / this.#perMs);
    if (wait > 0 && now + wait >= deadline) return undefined;
    this.#tokens--;
    return wait;
  }
}
