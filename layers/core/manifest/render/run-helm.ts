import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { issueOf, Problem } from '#core/data';
import { emitYaml } from '#core/manifest/yaml';
import {
  chartTooLarge,
  checkSize,
  type HelmRequest,
  type Rendering,
  type RenderLimits,
  renderFailed,
} from './contract.ts';
import { explainHelmFailure } from './explain-helm-failure.ts';
import { findOnPath } from './on-path.ts';
import { packChart } from './pack-chart.ts';
import { readHelmOutput } from './read-helm-output.ts';
import { describeLimit, inTemporaryDirectory, runTool } from './run-tool.ts';

/** Values come on standard input, so that they are never on disk. Without `--enable-dns`, no name is looked up. */
function argumentsOf(request: HelmRequest, archive: string): string[] {
  const { releaseName, namespace, kubeVersion, apiVersions = [] } = request;
  return [
    ...['template', '--values=-', `--namespace=${namespace}`],
    ...(kubeVersion ? [`--kube-version=${kubeVersion}`] : []),
    ...apiVersions.map((version) => `--api-versions=${version}`),
    ...(request.isUpgrade ? ['--is-upgrade'] : []),
    ...(request.includeCrds ? ['--include-crds'] : []),
    ...(request.skipSchemaValidation ? ['--skip-schema-validation'] : []),
    ...['--', releaseName, archive],
  ];
}

/** Renders with `helm` from `PATH`. Its home is an empty directory, so it has no plugin, repository or cluster. */
export async function runHelm(request: HelmRequest, limits: RenderLimits): Promise<Rendering[]> {
  const { chart } = request;
  const program = findOnPath(process.platform === 'win32' ? 'helm.exe' : 'helm');
  if (!program) throw new Problem('HelmMissing', 'helm renders charts, and is not on the PATH; install it');
  const tooLarge = chartTooLarge(chart.name);
  const failed = (cause: string): Rendering => ({ issue: issueOf(renderFailed(chart.name, cause)) });
  checkSize(chart.files, limits, tooLarge);
  return inTemporaryDirectory(async (directory) => {
    const archive = join(directory, 'chart.tgz');
    writeFileSync(archive, await packChart(chart));
    const command = { program, args: argumentsOf(request, archive), directory, env: { HOME: directory } };
    const deadline = Date.now() + limits.timeMs;
    let { outputBytes } = limits;
    const renderings: Rendering[] = [];
    for (const values of request.values) {
      const left = { ...limits, outputBytes, timeMs: Math.max(1, deadline - Date.now()) };
      const end = await runTool({ ...command, input: emitYaml(values) }, left);
      if (end.type === 'limit') throw tooLarge(describeLimit(end.limit, limits));
      if (end.type === 'error') renderings.push(failed(explainHelmFailure(end.stderr, chart)));
      else {
        outputBytes -= end.output.length;
        const objects = readHelmOutput(end.output);
        renderings.push(objects ? { objects } : failed('its output cannot be read as objects'));
      }
    }
    return renderings;
  });
}
