import { describe, expect, it } from 'vitest';
import { importRings, readImports } from './support/import-rings.ts';

describe('the source', () => {
  const imports = readImports(['bin', 'functions', 'layers', 'lib']);

  it('has no folders that import each other, directly or through others', () => {
    expect(imports).toContainEqual(['functions/commit/handler.ts', 'layers/core/queue/index.ts']);
    expect(importRings(imports)).toEqual([]);
  });

  it('has functions and a layer that import only themselves and the layer', () => {
    const homeOf = (file: string) => file.split('/', 2).join('/');
    const crossing = imports.filter(
      ([file, imported]) =>
        /^(functions|layers)\//.test(file) && !['layers/core', homeOf(file)].includes(homeOf(imported)),
    );
    expect(crossing).toEqual([]);
  });
});

describe('the search for rings', () => {
  const ringsOf = (...imports: string[]) => importRings(imports.map((one) => one.split(' '))).length;

  it.each([
    ['two folders', ['a/x.ts b/x.ts', 'b/y.ts a/y.ts'], 2],
    ['three folders', ['a/x.ts b/x.ts', 'b/x.ts c/x.ts', 'c/x.ts a/y.ts'], 3],
    ['a folder and its subfolder', ['a/x.ts a/b/x.ts', 'a/b/x.ts a/y.ts'], 2],
    ['two folders through different subfolders', ['a/p/x.ts b/p/x.ts', 'b/q/x.ts a/q/x.ts'], 2],
    ['folders that import one way', ['a/x.ts a/y.ts', 'a/y.ts a/x.ts', 'a/x.ts a/b/x.ts', 'a/b/x.ts c/x.ts'], 0],
  ])('counts the imports on a ring of %s', (_what, imports, count) => {
    expect(ringsOf(...imports)).toBe(count);
  });
});
