import { posix } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { gunzipSync } from 'node:zlib';
import { extract } from 'tar-stream';
import { Problem } from '#core/data';
import { isSubchartArchive } from '#core/manifest/render';
import type { ChartBudget } from './chart-budget.ts';

export type Files = Map<string, Buffer>;

/** As Helm reads a name: without the archive's top folder, and with either kind of slash. */
function pathOf(name: string, budget: ChartBudget): string {
  const path = posix.normalize(name.split(/[/\\]/).slice(1).join('/'));
  if (path === '.' || path.startsWith('/') || path.startsWith('..')) {
    throw budget.refuse(`has a file outside its folder, ${JSON.stringify(name.slice(0, 100))}; package it with Helm`);
  }
  return path;
}

export function gunzip(archive: Buffer, budget: ChartBudget): Buffer {
  try {
    const bytes = gunzipSync(archive, { maxOutputLength: budget.bytesLeft + 1 });
    budget.addBytes(bytes.length);
    return bytes;
  } catch (error) {
    if (error instanceof RangeError) budget.addBytes(Number.POSITIVE_INFINITY);
    throw error;
  }
}

async function readEntries(archive: Buffer, budget: ChartBudget): Promise<Files> {
  const files: Files = new Map();
  try {
    const entries = extract();
    entries.end(gunzip(archive, budget));
    for await (const entry of entries) {
      budget.addFiles(1);
      const content = await buffer(entry);
      // As in Helm, a link is an empty file. It is never followed.
      if (entry.header.type !== 'directory') files.set(pathOf(entry.header.name, budget), content);
    }
  } catch (error) {
    throw error instanceof Problem
      ? error
      : budget.refuse('has an archive that is not a gzipped tar; package it again');
  }
  return files;
}

/** Puts a subchart's files in a folder of `charts` that is not taken. Helm goes by its Chart.yaml, not by that name. */
export function addSubchart(files: Files, preferred: string, subchart: ReadonlyMap<string, Buffer>): void {
  let directory = preferred;
  while (files.has(`${directory}/Chart.yaml`) || directory.endsWith('.tgz')) directory += '-';
  for (const [path, content] of subchart) files.set(`${directory}/${path}`, content);
}

/** Replaces each packed subchart by its files. */
export async function unpackSubcharts(files: Files, budget: ChartBudget, depth: number): Promise<Files> {
  for (const [path, content] of [...files].filter(([one]) => isSubchartArchive(one))) {
    files.delete(path);
    addSubchart(files, path.slice(0, -'.tgz'.length), await readArchive(content, budget, depth + 1));
  }
  return files;
}

/** The files of a packaged chart. They are only ever held in memory. */
export async function readArchive(archive: Buffer, budget: ChartBudget, depth: number = 0): Promise<Files> {
  budget.checkDepth(depth);
  return unpackSubcharts(await readEntries(archive, budget), budget, depth);
}
