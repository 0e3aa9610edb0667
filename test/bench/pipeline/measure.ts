import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';

/** Milliseconds, sorted. */
export type Sample = number[];

export async function time(work: () => unknown) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** Each run gives the milliseconds of the part that counts. */
export async function sample(runs: number, run: (index: number) => Promise<number>): Promise<Sample> {
  const times: number[] = [];
  for (let index = 0; index < runs; index++) times.push(await run(index));
  return times.sort((a, b) => a - b);
}

export const median = (times: Sample) => times[Math.floor(times.length / 2)] ?? Number.NaN;

const format = (ms: number) => (ms < 1000 ? `${ms.toFixed(0)} ms` : `${(ms / 1000).toFixed(2)} s`);
const spread = (times: Sample) =>
  `${format(median(times))} (${format(times[0] ?? 0)} to ${format(times.at(-1) ?? 0)}, ${times.length} runs)`;

/** Prints a table row. `most` is the goal for our median over the baseline's. */
export function report(work: string, ours: Sample, baselineName: string, baseline: Sample, most: number) {
  const ratio = median(ours) / median(baseline);
  console.log(
    `| ${work} | ${spread(ours)} | ${baselineName}: ${spread(baseline)} | ${ratio.toFixed(3)} | ${most} | ${ratio <= most ? 'met' : 'missed'} |`,
  );
}

/** The highest resident memory, in MB, of any process of a function that this process started. Linux only. */
export function peakMemory(functionName: string) {
  const children = execFileSync('ps', ['-o', 'pid=,args=', '--ppid', String(process.pid)])
    .toString()
    .split('\n');
  const peaks = children
    .filter((line) => line.includes(`functions/${functionName}/`))
    .map((line) =>
      Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${Number.parseInt(line, 10)}/status`, 'utf8'))?.[1]),
    );
  return Math.round(Math.max(...peaks) / 1024);
}
