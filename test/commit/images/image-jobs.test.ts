import { expect, it } from 'vitest';
import { admitAutomation, imageRunsSlot } from '#core/images';
import { RecordReader } from '#core/records';
import { journalKey, journalSlot } from '#core/state';
import { BRANCH, MemoryBranch } from '../memory-branch.ts';

it("keeps an update in the journal while the mirror has the repository's push, and notes since when", async () => {
  const branch = await MemoryBranch.open({ push: { minInterval: '10s' } });
  branch.repository.commit({ 'web.yaml': 'image: web:1 # {"$imagepolicy": "shop:web"}\n' });
  const references = { gitBranchRef: { name: 'main' }, kubeProviderRef: { name: 'prod' } };
  await branch.addRecord('ImageUpdateAutomation', 'images', { ...references, interval: '1h' });
  const reader = new RecordReader(branch.services.records, branch.state);
  const automation = await reader.load({ kind: 'ImageUpdateAutomation', namespace: 'shop', name: 'images' });
  const { settings } = await admitAutomation(reader, automation, async () => []);
  const policies = { namespace: 'shop', images: { web: { name: 'web', tag: '2' } }, skipped: [] };
  const job = {
    type: 'job',
    record: automation.key,
    uid: automation.uid,
    input: { id: 'run', settings, basis: '', policies },
  };
  await branch.state.put(journalSlot(BRANCH, journalKey(automation.uid, branch.now)), job);
  await branch.journal([branch.write('alice', 'a', {})]);
  await branch.ring();
  expect([branch.repository.pushes, branch.wakeAt]).toEqual([1, branch.now + 10_000]);
  expect((await branch.entries()).map(({ value }) => value)).toEqual([job]);
  expect(await branch.state.get(imageRunsSlot(automation.uid))).toEqual({ unsettled: [], pacedSince: branch.now });
});
