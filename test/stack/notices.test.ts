import { readdirSync, readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { builtPath } from '../../lib/built-files.ts';

const read = (file) => readFileSync(file, 'utf8');

/** The packages whose code is in the built files, found by the comment that esbuild writes above each module. */
function packagesIn(folder) {
  const files = readdirSync(builtPath(folder), { recursive: true }).filter((file) => /\.m?js$/.test(file));
  const comment = /^\/\/ ((?:\S*\/)?node_modules\/(?:@[^/]+\/)?[^/]+)\//gm;
  const found = files.flatMap((file) => [...read(builtPath(`${folder}/${file}`)).matchAll(comment)]);
  return [...new Set(found.map(([, path]) => path))].map((path) => {
    const { name, version } = JSON.parse(read(`${path}/package.json`));
    return `${name} ${version}`;
  });
}

describe.each([
  ['the package', '.', 'THIRD-PARTY-NOTICES.txt'],
  ['the Lambda layer', 'lambda', 'lambda/opt/THIRD-PARTY-NOTICES.txt'],
])('the notices of %s', (_, folder, file) => {
  const notices = () =>
    read(builtPath(file))
      .split(/^={80}\n/m)
      .slice(1);
  const noticeOf = (name) => notices().find((notice) => notice.startsWith(`${name} `));

  it('name each bundled package with its version, and no other', () => {
    expect(new Set(notices().map((notice) => notice.split('\n')[0]))).toEqual(new Set(packagesIn(folder)));
  });

  it("hold a package's own licence file", () => {
    expect(noticeOf('yaml')).toContain(read('node_modules/yaml/LICENSE').trim());
  });

  it('hold the standard text for a package that has no licence file', () => {
    expect(noticeOf('@aws-sdk/nested-clients')).toContain('TERMS AND CONDITIONS FOR USE, REPRODUCTION');
  });
});
