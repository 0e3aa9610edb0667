export type { ChartSources } from '#core/manifest/helm';
export { chartSources } from './chart-sources.ts';
export { CHART_LIMITS, type Chart, type ChartContext, ChartError } from './contract.ts';
export { recordDescription } from './release-record.ts';
