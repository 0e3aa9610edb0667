import { attempt, type JsonObject, type ObjectRef, typeName } from '#core/data';
import { type Cluster, KubeError, type ListPage } from '#core/kube';
import { readMetadata } from '#core/kube/metadata';
import type { RecordServices } from '#core/remotes';
import { isSensitive, type Labels, rulesCovering } from '#core/rules';
import { ledgerKey, partitions } from '#core/state';
import { compare, type Listed } from './compare.ts';
import { type Pass, type Place, type Share, scopeOf, within } from './cycle.ts';
import { type Finding, journalFindings } from './journal-findings.ts';
import { LedgerWalk, reachedWith } from './ledger-walk.ts';

const MAX_RESTARTS = 3;
// Up to this many changed objects of a page are read one by one. Beyond that the page is fetched again in full.
const MAX_SINGLE_READS = 10;

export interface PassContext {
  readonly services: RecordServices;
  readonly cluster: Cluster;
  readonly clusterUid: string;
  readonly grace: number;
  readonly deadline: number;
  /** By namespace. Filled only if a rule has a namespace selector. */
  readonly namespaceLabels: ReadonlyMap<string, Labels>;
}

/** One target's side of a pass. */
interface Reader {
  readonly share: Share;
  readonly walk: LedgerWalk;
  objects: number;
}

/** A listed object that a target's ledger does not account for. */
interface Difference {
  readonly listed: Listed;
  readonly snapshot: boolean;
}

type Position = Omit<Place, 'tallies'>;

/** One list, compared page by page with the ledger of each target that wants it. */
export class PassRun {
  readonly #context: PassContext;
  readonly #pass: Pass;
  readonly #shares: readonly Share[];
  readonly #sensitive: boolean;
  readonly #snapshot: boolean;
  #readers: Reader[];
  #at: Position;
  #ahead?: { full: boolean; token: string; page: Promise<ListPage> };

  constructor(context: PassContext, pass: Pass, shares: readonly Share[], place?: Place) {
    this.#context = context;
    this.#pass = pass;
    this.#shares = shares;
    this.#sensitive = isSensitive(pass.type, context.services.settings.sensitiveTypes);
    this.#snapshot = shares.some(({ snapshot }) => within(snapshot, scopeOf(pass)).length > 0);
    this.#at = place ?? this.#start(0);
    this.#readers = this.#open(place?.tallies ?? {});
  }

  /** From here another run can go on. */
  get place(): Place {
    const tallies = this.#readers.map(
      ({ share, walk, objects }) => [share.target.uid, { objects, unseen: walk.unseen }] as const,
    );
    return { ...this.#at, tallies: Object.fromEntries(tallies) };
  }

  /** `paused` if time ran out. Throws a `Problem` if the list cannot be completed, and nothing is then missed. */
  async run(): Promise<'complete' | 'paused'> {
    const { services, deadline } = this.#context;
    while (!(await this.#step())) if (services.now() > deadline) return 'paused';
    for (const { share, walk, objects } of this.#readers) {
      await walk.finish(this.#at.reached);
      const missed = walk.unseen
        .filter((object) => rulesCovering(share.target.rules, object).length > 0)
        .map((object): Finding => ({ change: { op: 'missed', object, readAt: this.#at.readAt } }));
      await journalFindings(this.#context, share, missed);
      share.report.objects += objects;
    }
    return 'complete';
  }

  #start(restarts: number): Position {
    const form = this.#snapshot ? 'full' : 'metadata';
    return { readAt: this.#context.services.now(), objects: 0, restarts, form, throttled: false };
  }

  #open(tallies: Place['tallies']): Reader[] {
    const { services, clusterUid } = this.#context;
    const { type, namespace } = this.#pass;
    const prefix = `${typeName(type)}/${namespace && `${namespace}/`}`;
    return this.#shares.map((share) => {
      const { objects = 0, unseen = [] } = tallies[share.target.uid] ?? {};
      const walk = new LedgerWalk(services.state, partitions.ledger(share.target.uid, clusterUid), prefix, unseen);
      return { share, walk, objects };
    });
  }

  /** Fetches one page, and deals with it or prepares another try. `true` after the last. */
  async #step(): Promise<boolean> {
    const full = this.#at.form === 'full' && !this.#sensitive;
    try {
      return await this.#takePage(full);
    } catch (error) {
      if (!(error instanceof KubeError)) throw error;
      if (error.reason === 'Expired' && this.#at.restarts < MAX_RESTARTS) {
        this.#at = this.#start(this.#at.restarts + 1);
        this.#readers = this.#open({});
      } else if (error.reason === 'Invalid' && full) this.#at.form = 'unparsable';
      else throw error;
      return false;
    }
  }

  /** Also asks for the page after it, which the cluster then prepares while this one is compared. */
  async #fetchPage(full: boolean): Promise<ListPage> {
    const { cluster, services, deadline } = this.#context;
    const { type, namespace } = this.#pass;
    const request = (token?: string): Promise<ListPage> =>
      cluster.listPage(type, { namespace, metadataOnly: !full, continue: token });
    const ahead = this.#ahead;
    this.#ahead = undefined;
    const page = await (ahead?.full === full && ahead.token === this.#at.continue
      ? ahead.page
      : request(this.#at.continue));
    if (page.continue !== undefined && services.now() < deadline) {
      this.#ahead = { full, token: page.continue, page: request(page.continue) };
      // Its failure counts only if it is used.
      this.#ahead.page.catch(() => {});
    }
    return page;
  }

  async #takePage(full: boolean): Promise<boolean> {
    const at = this.#at;
    const page = await this.#fetchPage(full);
    const listed = page.items.map((item) => this.#describe(item));
    const through = reachedWith(listed, at.reached);
    const results = await Promise.all(
      this.#readers.map(async (reader) => ({ reader, differences: await this.#compare(reader, listed, through) })),
    );
    const wanted = new Set(results.flatMap(({ differences }) => differences.map((one) => one.listed)));
    const many = wanted.size > MAX_SINGLE_READS;
    if (at.form !== 'unparsable' && !this.#sensitive) {
      at.form = many || this.#snapshot ? 'full' : 'metadata';
      if (many && !full) return false;
    }

    // What has no body here is read back by the committer.
    const bodies = new Map<Listed, JsonObject | undefined>();
    if (full) for (const one of wanted) bodies.set(one, one.item);
    else if (!many && !this.#sensitive)
      await Promise.all([...wanted].map(async (one) => bodies.set(one, await this.#read(one.object))));
    for (const { reader, differences } of results) {
      const findings = differences.map((one) => this.#found(one, bodies.get(one.listed)));
      await journalFindings(this.#context, reader.share, findings);
      reader.objects += listed.filter(
        ({ object }) => rulesCovering(reader.share.target.rules, object).length > 0,
      ).length;
    }
    this.#at = {
      ...at,
      continue: page.continue,
      reached: through,
      objects: at.objects + listed.length,
      throttled: false,
    };
    return page.continue === undefined;
  }

  #describe(item: JsonObject): Listed {
    const metadata = readMetadata(item);
    const { group, resource } = this.#pass.type;
    const object: ObjectRef = { group, resource, namespace: metadata.namespace, name: metadata.name };
    return { key: ledgerKey(object), object, metadata, item };
  }

  async #compare({ share, walk }: Reader, page: readonly Listed[], through: string | undefined): Promise<Difference[]> {
    const entries = await walk.entriesFor(page, this.#at.reached, through);
    const scopes = within(share.snapshot, scopeOf(this.#pass));
    return page.flatMap((listed) => {
      const { key, object, metadata } = listed;
      if (metadata.deletedAt !== undefined) return [];
      const target = { rules: share.target.rules, snapshot: within(scopes, object).length > 0 };
      const result = compare(
        listed,
        entries.get(key),
        target,
        this.#context.namespaceLabels.get(object.namespace) ?? {},
      );
      return result === 'same' ? [] : { listed, snapshot: result === 'snapshot' };
    });
  }

  async #read({ namespace, name }: ObjectRef): Promise<JsonObject | undefined> {
    const { value } = await attempt(() => this.#context.cluster.get(this.#pass.type, namespace, name));
    return value && readMetadata(value).deletedAt === undefined ? value : undefined;
  }

  #found({ listed: { object, metadata }, snapshot }: Difference, whole: JsonObject | undefined): Finding {
    const { uid, resourceVersion } = whole ? readMetadata(whole) : metadata;
    const { status: _, ...body } = whole ?? {};
    // A body that is newer than the list shows the time at which it was read.
    const readAt = resourceVersion === metadata.resourceVersion ? this.#at.readAt : this.#context.services.now();
    return {
      change: { op: 'found', object, uid, resourceVersion, readAt, body: whole && body },
      snapshot: snapshot || undefined,
    };
  }
}
