import { describe, expect, it } from 'vitest';
import { DAY, HOUR, MINUTE } from '#core/data';
import { pluralOf } from '#core/mirror';
import { KIND_NAMES } from '#core/records';
import { parseKind, parseRefs, parseRestorePoint, parseTarget, parseTime } from '../../lib/cli/arguments.ts';

describe('kinds and names', () => {
  it.each(KIND_NAMES)('finds %s in lower case and in the plural', (kind) => {
    expect([kind, kind.toLowerCase(), pluralOf(kind)].map(parseKind)).toEqual([kind, kind, kind]);
  });

  it('knows short names, and suggests a kind for a slip', () => {
    expect(['targets', 'gitbranches', 'ns'].map(parseKind)).toEqual(['GitTarget', 'GitBranch', 'Namespace']);
    expect(() => parseKind('gittraget')).toThrow('did you mean "GitTarget"?');
  });

  it('reads both of kubectl’s forms, and puts a Namespace in the platform’s partition', () => {
    expect(parseRefs(['gittargets', 'a', 'b'], 'shop')).toEqual(parseRefs(['gittarget/a', 'GitTarget/b'], 'shop'));
    expect(parseRefs(['ns/shop'], 'shop')).toEqual([{ kind: 'Namespace', namespace: '_platform', name: 'shop' }]);
    expect(() => parseRefs(['gittarget/a', 'b'], 'shop')).toThrow('Write "b" as KIND/NAME');
    expect(() => parseRefs(['gittarget'], 'shop')).toThrow('Name a record');
  });

  it('reads a target with or without its kind or namespace', () => {
    for (const words of [['live'], ['GitTarget', 'live'], ['gittarget/live'], ['shop/live']]) {
      expect(parseTarget(words, words[0] === 'shop/live' ? 'other' : 'shop')).toEqual({
        kind: 'GitTarget',
        namespace: 'shop',
        name: 'live',
      });
    }
    expect(() => parseTarget(['GitBranch', 'main'], 'shop')).toThrow('Name one target');
  });
});

describe('times', () => {
  const now = Date.UTC(2026, 2, 10);

  it.each([
    ['90m', now - 90 * MINUTE],
    ['7d', now - 7 * DAY],
    ['1w2d3h ago', now - 9 * DAY - 3 * HOUR],
    ['2026-03-01T14:30:00Z', Date.UTC(2026, 2, 1, 14, 30)],
    ['2026-03-01 14:30 +02:00', Date.UTC(2026, 2, 1, 12, 30)],
    ['2026-03-01', new Date(2026, 2, 1).getTime()],
  ])('reads %s', (text, time) => expect(parseTime(text, '--at', now)).toBe(time));

  it('asks for a hash in place of Git’s relative names', () => {
    expect(() => parseRestorePoint('HEAD~2', 0)).toThrow('write a commit as 7 to 40 digits');
  });

  it.each(['', '7', '01/02/2026', '2026-02-30', '2026-13-01', '2026-03-01T25:00', '-2h', 'ago'])(
    'refuses "%s"',
    (text) => {
      expect(() => parseTime(text, '--at', now)).toThrow(/^--at: .* is not a time; write it like/);
    },
  );
});
