import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';

// npm run chaos -- [--seeds 1,2] [--changes 10000] [--odd KINDS] [--rewinds KINDS] [--review SECONDS]
//   [--functions CHECKOUT | --broken]
const { values } = parseArgs({
  options: {
    seeds: { type: 'string', default: '1,2' },
    changes: { type: 'string', default: '10000' },
    odd: { type: 'string', default: 'all' },
    rewinds: { type: 'string', default: 'all' },
    review: { type: 'string', default: '' },
    functions: { type: 'string' },
    broken: { type: 'boolean', default: false },
  },
});
if (values.functions && !existsSync(join(values.functions, 'dist/lambda/functions'))) {
  console.error(`${values.functions} has no built functions; run "npm run build" in that checkout.`);
  process.exit(1);
}
const env = {
  ...process.env,
  CHAOS_SEEDS: values.seeds,
  CHAOS_CHANGES: values.changes,
  CHAOS_ODD: values.odd,
  CHAOS_REWINDS: values.rewinds,
  CHAOS_REVIEW: values.review,
  CHAOS_FUNCTIONS: values.functions ? resolve(values.functions) : '',
  CHAOS_BROKEN: values.broken ? 'true' : '',
};
const test = fileURLToPath(new URL('test.mjs', import.meta.url));
process.exit(
  spawnSync(process.execPath, [test, 'test/chaos', '--disableConsoleIntercept'], { env, stdio: 'inherit' }).status ?? 1,
);
