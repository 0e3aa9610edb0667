// The renders and the time that an ordinary hot-fix of a public chart takes. docs/tested.md has the method.
import { readFileSync } from 'node:fs';
import { expect, it, onTestFinished } from 'vitest';
import type { ReleaseWrite } from '#core/manifest/helm';
import { localRenderer } from '#core/manifest/render';
import { helmRelease, repository } from '../../core/manifest/helm/releases.ts';
import { median, sample, time } from '../pipeline/measure.ts';
import { containerOf, fixedImage, GIVEN, packageCharts, REPLICAS } from './charts.ts';

const RUNS = 3;

const EDITS = {
  image: (workload) => Object.assign(containerOf(workload), { image: fixedImage(workload) }),
  replicas: (workload) => Object.assign(workload.spec, { replicas: REPLICAS }),
};

it.runIf(GIVEN.length > 0)('an image or replica change of each chart', async () => {
  const { charts, workloadOf, remove } = await packageCharts();
  onTestFinished(remove);
  console.log('| Chart | Edit | Values | Renders | Seconds |');
  for (const chart of charts) {
    const before = await workloadOf(chart, 'web', 'shop');
    before.metadata.namespace = 'shop';
    const files = {
      'charts/public.tgz': readFileSync(chart.archive),
      'apps/web.yaml': helmRelease(`  values: ${JSON.stringify(chart.values)}\n`).replace(
        'charts/shop',
        'charts/public.tgz',
      ),
    };
    for (const [what, edit] of Object.entries(EDITS)) {
      if (what === 'replicas' && before.kind === 'DaemonSet') continue;
      const after = structuredClone(before);
      edit(after);
      let written: ReleaseWrite;
      const times = await sample(RUNS, () =>
        time(async () => {
          written = await repository(files, { renderer: localRenderer() }).edit(before, after);
        }),
      );
      expect.soft(written.changed, `${what} of ${chart.name}`).toBe(true);
      const cells = [
        chart.name,
        what,
        written.values.join(', ') || 'a patch',
        written.renders,
        (median(times) / 1000).toFixed(2),
      ];
      console.log(`| ${cells.join(' | ')} |`);
    }
  }
});
