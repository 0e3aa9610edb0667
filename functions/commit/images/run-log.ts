import { type ImagePushRecord, imageRunsSlot, type RunState } from '#core/images';
import { notify } from '#core/notify';
import type { Loaded } from '#core/records';
import type { Intent } from '../publish/producer.ts';
import type { Publisher } from '../publish/publisher.ts';

const MAX_UNSETTLED = 5;

/** An automation's stored state during one run, which holds the intents of its pushes. */
export class RunLog {
  readonly #publisher: Publisher;
  readonly #automation: Loaded<'ImageUpdateAutomation'>;
  #state: RunState;

  private constructor(publisher: Publisher, automation: Loaded<'ImageUpdateAutomation'>, state: RunState) {
    this.#publisher = publisher;
    this.#automation = automation;
    this.#state = state;
  }

  static async open(publisher: Publisher, automation: Loaded<'ImageUpdateAutomation'>): Promise<RunLog> {
    const stored = await publisher.services.state.get(imageRunsSlot(automation.uid));
    return new RunLog(publisher, automation, stored ?? { unsettled: [] });
  }

  get state(): RunState {
    return this.#state;
  }

  async save(change: Partial<RunState>): Promise<void> {
    await this.#publisher.lease.check();
    this.#state = { ...this.#state, ...change };
    await this.#publisher.services.state.put(imageRunsSlot(this.#automation.uid), this.#state);
  }

  openIntents(): Intent[] {
    return this.#state.unsettled.map((push) => this.#intentOf(push));
  }

  async storeIntent(push: ImagePushRecord): Promise<Intent> {
    await this.save({ unsettled: [...this.#unsettledBut(push), push].slice(-MAX_UNSETTLED) });
    return this.#intentOf(push);
  }

  #intentOf(push: ImagePushRecord): Intent {
    const { parent, commit, branch, at } = push;
    return {
      base: parent,
      firstCommit: commit,
      head: commit,
      branch,
      createdAt: at,
      complete: () => this.#complete(push),
      forget: async () => {
        const unsettled = this.#unsettledBut(push);
        if (unsettled.length < this.#state.unsettled.length) await this.save({ unsettled });
      },
    };
  }

  async #complete(push: ImagePushRecord): Promise<void> {
    const { services } = this.#publisher;
    const { commit, refs, message } = push;
    await this.save({ lastPush: push, unsettled: [] });
    services.telemetry.info('Pushed an image update', { record: this.#automation.key, commit, refs });
    await notify(services, {
      record: this.#automation,
      reason: 'Pushed',
      severity: 'info',
      message: `Pushed commit ${commit.slice(0, 7)} to ${refs.join(' and ')}\n${message}`,
    });
  }

  #unsettledBut({ commit }: ImagePushRecord): ImagePushRecord[] {
    return this.#state.unsettled.filter((push) => push.commit !== commit);
  }
}
