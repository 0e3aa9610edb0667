import { describe, expect, it } from 'vitest';
import { collect } from '#core/data';
import { overlayTree } from '#core/git';
import { MemoryTree } from '../../support/memory-tree.ts';

describe('an overlay of a tree', () => {
  it('shows its edits, and leaves the tree as it was', async () => {
    const tree = new MemoryTree({ 'a/1': 'one', 'a/2': 'two', 'a/4': 'four', 'b/1': 'other' });
    const before = tree.snapshot();
    const overlay = overlayTree(tree);
    await overlay.write('a/3', Buffer.from('three'));
    await overlay.remove('a/2');
    const files = await collect(overlay.readEach(await overlay.list('a')));
    expect(files.map(([{ path }, content]) => `${path} ${content}`)).toEqual(['a/1 one', 'a/3 three', 'a/4 four']);
    expect(await overlay.directoryId('a')).not.toBe(await tree.directoryId('a'));
    expect(await overlay.directoryId('b')).toBe(await tree.directoryId('b'));
    expect(tree.snapshot()).toEqual(before);
  });

  it.each(['a', 'a/1/below'])('refuses to write %s, where something else is in the way', async (path) => {
    const overlay = overlayTree(new MemoryTree({ 'a/1': 'one' }));
    await expect(overlay.write(path, Buffer.from(''))).rejects.toMatchObject({ reason: 'PathBlocked' });
  });
});
