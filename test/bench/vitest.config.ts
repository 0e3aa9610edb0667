import { defineConfig } from 'vitest/config';
import tests from '../../vitest.config.ts';

const HOUR = 3_600_000;

export default defineConfig({
  test: {
    // kubectl and the API server run as they come.
    env: { ...tests.test?.env, GOGC: '100', GOMAXPROCS: '' },
    include: ['test/bench/**/*.bench.ts'],
    fileParallelism: false,
    testTimeout: HOUR,
    hookTimeout: HOUR,
    disableConsoleIntercept: true,
  },
});
