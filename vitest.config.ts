import { defineConfig } from 'vitest/config';
import { BaseSequencer, type TestSpecification } from 'vitest/node';

const { BACKFLOW_TEST_CONTROLLERS, BACKFLOW_TEST_SET_UPS } = process.env;
const NEED_CONTROLLERS = ['test/e2e/claims-review.test.ts'];
/** With these, a slow machine would take CI past its 25 minutes. */
const SET_UPS = ['test/e2e/claims-flux.test.ts', 'test/e2e/claims-argocd.test.ts'];

/** Larger files go first, but these small ones are slow, and would run alone at the end. */
class SlowFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]) {
    const isSlow = ({ moduleId }: TestSpecification) => Number(/test\/(chaos|fuzz|demo)\//.test(moduleId));
    return (await super.sort(files)).sort((a, b) => isSlow(b) - isSlow(a));
  }
}

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    exclude: BACKFLOW_TEST_CONTROLLERS ? [] : [...NEED_CONTROLLERS, ...(BACKFLOW_TEST_SET_UPS ? [] : SET_UPS)],
    testTimeout: 120_000,
    hookTimeout: 180_000,
    maxWorkers: 3,
    // More tests at once make the local cloud start more processes, each of which has to warm up.
    maxConcurrency: 2,
    sequence: { sequencer: SlowFirst },
    // Loading the source anew for each file took a tenth of the run.
    isolate: false,
    env: {
      AWS_EC2_METADATA_DISABLED: 'true',
      AWS_ACCESS_KEY_ID: 'local',
      AWS_SECRET_ACCESS_KEY: 'local',
      AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true',
      AWS_REGION: 'us-east-1',
      CDK_DISABLE_CLI_TELEMETRY: 'true',
      // The servers then spend less time collecting garbage, and none in looking for work for a second thread.
      GOGC: '400',
      GOMAXPROCS: '1',
      SOPS_DISABLE_VERSION_CHECK: '1',
    },
  },
});
