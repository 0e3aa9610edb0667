import { isApplierName } from '#core/audit';
import { documentVersion, type Issue, issueOf, type JsonObject, type ObjectRef, objectKey, textAt } from '#core/data';
import { GitError } from '#core/git';
import { readMetadata } from '#core/kube/metadata';
import type { Folder } from '#core/manifest/folder';
import { type ReleaseRef, releaseName, releaseOf } from '#core/manifest/helm';
import { isHook, skipReason } from '#core/manifest/noise';
import { trackedBy } from '#core/manifest/object';
import { ReleaseOwners } from '#core/mirror';
import type { LedgerEntry } from '#core/state';
import { lastReleaseOf } from '../steps/observation.ts';
import type { ClusterReader } from './cluster-reader.ts';
import type { LanePolicy } from './lane-policy.ts';

/** `helm upgrade` by hand and `kubectl replace` take the marks off an object that is still the release's. */
function hasLostMark({ live }: LedgerEntry, body: JsonObject): boolean {
  const { uid, annotations, managedFields } = readMetadata(body);
  const wasRendered =
    'meta.helm.sh/release-name' in annotations || managedFields.some(({ manager }) => isApplierName(manager));
  return uid === live?.uid && wasRendered && !trackedBy(body);
}

/**
 * The release whose mark is on a body, or else was on the object when it was last seen. What a controller makes of a
 * rendered object inherits its labels, and is not the release's.
 */
function markOf(entry: LedgerEntry, body?: JsonObject): ReleaseRef | undefined {
  const { object, release, live } = entry;
  if (!body) return live?.generated && !release?.renders ? undefined : lastReleaseOf(entry);
  if (skipReason(object, body) && !isHook(body)) return undefined;
  return releaseOf(body) ?? (hasLostMark(entry, body) ? lastReleaseOf(entry) : undefined);
}

function keyOf(object: ObjectRef, ref: ReleaseRef): string {
  return `${objectKey(object)} ${releaseName(ref)}`;
}

/** Which objects are rendered by a release that the folder holds at the start of a round. */
export class Releases {
  readonly owners: ReleaseOwners;
  readonly #loaded = new Map<string, boolean>();

  constructor({ view, destination }: LanePolicy, cluster: ClusterReader, openFolder: () => Promise<Folder>) {
    this.owners = new ReleaseOwners({ view, destination, openFolder, get: (object) => cluster.lookUp(object) });
  }

  /** Prepares `ownerOf`. Gives the failure of a read, unless the ledger's answer can stand in. */
  async load(entry: LedgerEntry, body?: JsonObject): Promise<Issue | undefined> {
    const { object, type, release, document } = entry;
    const ref = markOf(entry, body);
    const known = body ? { kind: textAt(body, ['kind']) ?? '', version: documentVersion(body) } : type;
    if (!ref || !known) return undefined;
    try {
      this.#loaded.set(keyOf(object, ref), await this.owners.renders(ref, { ...object, ...known }));
      return undefined;
    } catch (error) {
      if (error instanceof GitError && error.reason !== 'PathBlocked') throw error;
      const issue = issueOf(error);
      return release || document ? undefined : issue;
    }
  }

  /** The release that renders an object. Without `load`, it is as the ledger has it. */
  ownerOf(entry: LedgerEntry, body?: JsonObject): ReleaseRef | undefined {
    const { object, release } = entry;
    const ref = markOf(entry, body);
    if (!ref) return undefined;
    const key = keyOf(object, ref);
    return (this.#loaded.get(key) ?? (release?.renders && keyOf(object, release) === key)) ? ref : undefined;
  }
}
