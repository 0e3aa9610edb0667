import { IMAGE_FILE, imageFile } from '../tenants.ts';
import { type Case, evidenceOf, labelOf } from './case.ts';
import type { Replay } from './replay.ts';

const tagOf = (text = '') => Number(/web:1\.(\d+) /.exec(text)?.[1]);

/** A commit that is not the mirror's is empty, or raises the image's tag to a release and changes no other byte. */
export function checkImageUpdates({ report }: Case, { pushed }: Replay, lastTag: number) {
  let updates = 0;
  for (const { commit } of pushed.filter((one) => !evidenceOf(one.commit))) {
    for (const { path, before, after } of commit.files) {
      const tag = tagOf(after?.text);
      if (path !== IMAGE_FILE) report('confinement', `${labelOf(commit)} writes ${path}`);
      else if (after?.text !== imageFile(tag) || !(tag > tagOf(before?.text) && tag <= lastTag))
        report('image', `${labelOf(commit)} turns ${JSON.stringify(before?.text)} into ${JSON.stringify(after?.text)}`);
      else updates++;
    }
  }
  return updates;
}
