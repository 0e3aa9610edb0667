import { digest } from '#core/data';
import { Choices, type Expectation } from './choices.ts';
import type { FolderEdit } from './folder-edit.ts';

/** A write or removal. Its id is the same at every run of the same calls. */
export interface Call {
  readonly id: string;
  readonly choices: Choices;
}

/** A call that changed a build, and what it did. */
export interface Move extends Call, Expectation, Pick<FolderEdit, 'changes' | 'graph'> {}

/** One run of some calls, with what earlier runs of them have shown. */
export class Script {
  readonly moves: Move[] = [];
  readonly #choices: Map<string, Choices>;
  readonly #counts = new Map<string, number>();
  /** The ids of the moves that kustomize has confirmed, in order. A rehearsal has none, and may make any. */
  readonly #confirmed: readonly string[] | undefined;

  constructor(confirmed?: readonly string[], earlier?: Script) {
    this.#confirmed = confirmed;
    this.#choices = earlier ? earlier.#choices : new Map();
  }

  get isRehearsal(): boolean {
    return this.#confirmed === undefined;
  }

  get isFinished(): boolean {
    return this.moves.length === this.#confirmed?.length;
  }

  begin(request: unknown): Call {
    const text = digest(request);
    const count = (this.#counts.get(text) ?? 0) + 1;
    this.#counts.set(text, count);
    const id = `${text} ${count}`;
    const choices = this.#choices.get(id) ?? new Choices();
    this.#choices.set(id, choices);
    return { id, choices };
  }

  allows({ id }: Call): boolean {
    return this.isRehearsal || this.#confirmed?.[this.moves.length] === id;
  }
}
