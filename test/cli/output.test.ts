import { afterEach, describe, expect, it, vi } from 'vitest';
import { readManifestFile } from '#core/manifest/yaml';
import { formatted } from '../../lib/cli/output/formats.ts';
import { styled, Terminal } from '../../lib/cli/output/terminal.ts';

function terminalOf(isTTY: boolean, env = {}) {
  const seen = { out: '', err: '' };
  const stream = (name: 'out' | 'err') => ({ isTTY, write: (text: string) => (seen[name] += text) });
  return { seen, terminal: new Terminal(stream('out'), stream('err'), env) };
}

const HOSTILE = 'a\u001b[2J\r\n\u009b\u202eb';

afterEach(() => vi.useRealTimers());

describe('the terminal', () => {
  it.each([
    ['a terminal', true, {}, '\u001b[32mok\u001b[0m\n'],
    ['a pipe', false, {}, 'ok\n'],
    ['NO_COLOR', true, { NO_COLOR: '1' }, 'ok\n'],
  ])('colours for %s as it should', (_name, isTTY, env, expected) => {
    const { seen, terminal } = terminalOf(isTTY, env);
    terminal.print(styled('good', 'ok'));
    expect(seen.out).toBe(expected);
  });

  it('shows control characters as escapes, and aligns columns by what it shows', () => {
    const { seen, terminal } = terminalOf(false);
    terminal.table(['A', 'B'], [[HOSTILE, 'x']]);
    const shown = 'a\\u{1b}[2J\\u{d}\\u{a}\\u{9b}\\u{202e}b';
    expect(seen.out).toBe(`${'A'.padEnd(shown.length)}   B\n${shown}   x\n`);
  });

  it.each([
    [true, '\r\u001b[KListing (1s)\r\u001b[K'],
    [false, ''],
  ])('shows progress and erases it only on a terminal (%s)', async (isTTY, expected) => {
    vi.useFakeTimers();
    const { seen, terminal } = terminalOf(isTTY);
    await terminal.during('Starting', async () => {
      terminal.progress('Listing');
      await vi.advanceTimersByTimeAsync(1500);
    });
    expect(seen).toEqual({ out: '', err: expected });
  });
});

describe('formats', () => {
  it('indents JSON as the native writer does', () => {
    const value = { a: [1, { b: null }], c: {}, d: [], e: undefined };
    expect(formatted(value, 'json')).toBe(`${JSON.stringify(value, null, 2)}\n`);
  });

  it.each(['json', 'yaml'] as const)('keeps %s exact in a pipe, and harmless on a terminal', (format) => {
    const value = { big: 9007199254740993n, text: HOSTILE };
    const [pipe, screen] = [terminalOf(false), terminalOf(true)];
    for (const { terminal } of [pipe, screen]) terminal.data(formatted(value, format));
    expect(readManifestFile(pipe.seen.out, format).documents[0]?.value).toEqual(value);
    expect(screen.seen.out).toMatch(/^[ -~\n]+$/);
  });
});
