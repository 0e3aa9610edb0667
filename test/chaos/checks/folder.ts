import { objectOf, wholeText } from '../content.ts';
import { parseManifest, readBlobs } from '../history.ts';
import type { Stage } from '../stage.ts';
import { IMAGE_FILE, imageFile, tenantOf } from '../tenants.ts';

/** How the branch's tip differs from the cluster now, by object. `mayKeep` allows documents of objects that are gone. */
export async function compareFolder({ repo, truth, identity, lastTag }: Stage, mayKeep: boolean) {
  const tip = await repo.tip();
  const paths = (await repo.files(tip)).filter((path) => path.endsWith('.yaml') && tenantOf(path.split('/')[0]));
  const differences = new Map<string, string>();
  const stored = new Map<string, string>();
  for await (const text of readBlobs(
    repo.directory,
    paths.map((path) => `${tip}:${path}`),
  )) {
    const document = parseManifest(text, identity);
    const object = objectOf(document);
    if (stored.has(object)) differences.set(object, 'has two files');
    stored.set(object, wholeText(document));
  }
  for (const object of new Set([...stored.keys(), ...truth.live.keys()])) {
    const [live, inGit] = [truth.live.get(object), stored.get(object)];
    if (live !== inGit && (live || !mayKeep))
      differences.set(
        object,
        `is ${live?.slice(0, 400) ?? 'deleted'}, and in Git ${inGit?.slice(0, 400) ?? 'missing'}`,
      );
  }
  if ((await repo.read(IMAGE_FILE)) !== imageFile(lastTag)) differences.set(IMAGE_FILE, `lacks the tag 1.${lastTag}`);
  return differences;
}
