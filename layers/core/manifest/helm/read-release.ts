import { Problem } from '#core/data';
import { encryptedRecipients } from '#core/manifest/sops';
import { argoReleases } from './argo-release.ts';
import { type ReleaseContext, type ReleaseRef, ReleaseRefusal } from './contract.ts';
import { findRelease, inputsOfOthers } from './find-release.ts';
import { fluxRelease } from './flux-release.ts';
import type { Release } from './release.ts';
import { releaseName } from './release-of.ts';

/**
 * Each chart of a release with its values, read when it is asked for. With `toWrite`, a file or ConfigMap that another
 * release of the folder reads too is marked as one that may not be written.
 */
export async function* readRelease(
  context: ReleaseContext,
  ref: ReleaseRef,
  toWrite: boolean,
): AsyncGenerator<Release> {
  const found = await findRelease(context, ref);
  if (!found) {
    const fix = "add its document to the folder, or let the KubeProvider's credential get it";
    throw new Problem('ValuesUnavailable', `${releaseName(ref)} is missing or cannot be read; ${fix}`);
  }
  if (found.stored && encryptedRecipients(found.stored.document)) {
    const message = `${releaseName(ref)} is encrypted in ${found.stored.path}, so its chart cannot be rendered; make the change in Git`;
    throw new ReleaseRefusal('ReleaseUnsupported', message);
  }
  for await (const release of ref.kind === 'HelmRelease'
    ? [fluxRelease(context, found)]
    : argoReleases(context, found)) {
    const mayShare = toWrite && release.layers.some(({ input, save }) => input && save);
    const shared = mayShare ? await inputsOfOthers(context, found.id) : new Set();
    const layers = release.layers.map((layer) => (shared.has(layer.input) ? { ...layer, save: undefined } : layer));
    yield { ...release, layers };
  }
}
