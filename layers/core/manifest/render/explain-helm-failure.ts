import type { ChartFiles } from './contract.ts';

const MAX_QUOTED = 300;
/** A template with its line, as `web/templates/service.yaml:12`. */
const TEMPLATE = /[\w./-]+\/(templates\/[\w./-]+)(:\d+)?/;
const CHARTS_WORDS = /execution error at \([^)]*\):\s*([\s\S]*?)\s*(?:Use --debug flag|$)/;

/** Helm's words, and ours for them. Helm's own go on to quote values. */
const CAUSES: readonly [RegExp, string][] = [
  [/^execution error at/, 'the chart refuses the values'],
  [/^values don't meet the specifications/, "the values do not fit the chart's values.schema.json"],
  [/^chart requires kubeVersion/, "the chart's kubeVersion does not allow the cluster's version"],
  [/^.*missing in charts\/ directory/, 'a dependency in Chart.yaml is missing from its charts folder'],
  [/^.*larger than the maximum file size/, 'one of its files is larger than Helm allows'],
  [/^release name /, 'the name of the release is not valid'],
  [/^library charts are not installable/, 'it is a library chart'],
  [/^YAML parse error/, 'a template does not give YAML'],
  [/^parse error/, 'a template cannot be parsed'],
  [/^.*(Chart\.yaml|validation: |chart\.metadata)/, 'its Chart.yaml is not valid'],
  [/nil pointer evaluating/, 'a template reads below a value that is not set'],
];

/** Why Helm failed. It quotes only text that stands in the chart's own files, as values may come from a Secret. */
export function explainHelmFailure(stderr: string, { files }: ChartFiles): string {
  const said = /^Error: ([\s\S]*)/m.exec(stderr)?.[1]?.slice(0, 10_000) ?? '';
  const cause = CAUSES.find(([words]) => words.test(said))?.[1] ?? 'a template fails';
  const [, template, line = ''] = TEMPLATE.exec(said) ?? [];
  const isTemplate = template && [...files.keys()].some((path) => path.endsWith(template));
  const words = CHARTS_WORDS.exec(said)?.[1]?.slice(0, MAX_QUOTED);
  const isQuotable = words && [...files.values()].some((content) => content.includes(words));
  const place = isTemplate ? ` (${template}${line})` : '';
  return `${cause}${place}${isQuotable ? `: ${JSON.stringify(words)}` : ''}; run helm template to see more`;
}
