import { Stack } from 'aws-cdk-lib';
import {
  type Alarm,
  AlarmStatusWidget,
  AlarmWidget,
  Dashboard,
  GraphWidget,
  SearchExpression,
} from 'aws-cdk-lib/aws-cloudwatch';
import type { Construct } from 'constructs';
import { METRICS, type MetricName } from '#core/telemetry';
import { type AlarmName, metricNamespace, PERIOD } from './alarms.ts';

const FULL_WIDTH = 24;
const GRAPH = { width: FULL_WIDTH / 3, height: 6 };

interface Chart {
  readonly title: string;
  /** `Sum` for what is counted as it happens, `Maximum` for a level or a time. */
  readonly statistic: 'Sum' | 'Maximum';
  /** All in one unit. */
  readonly metrics: readonly [MetricName, ...MetricName[]];
}

const CHARTS: readonly Chart[] = [
  { title: 'Lag from event to push', statistic: 'Maximum', metrics: ['publish_lag', 'journal_age'] },
  { title: 'Backlog', statistic: 'Maximum', metrics: ['journal_entries'] },
  { title: 'Commits by evidence', statistic: 'Sum', metrics: ['commits'] },
  { title: 'Audit deliveries', statistic: 'Sum', metrics: ['audit_deliveries', 'audit_events_malformed'] },
  { title: 'Longest audit silence', statistic: 'Maximum', metrics: ['audit_silence'] },
  { title: 'Failures to publish', statistic: 'Sum', metrics: ['publish_failures', 'changes_set_aside'] },
  { title: 'Types that an inventory could not list', statistic: 'Maximum', metrics: ['inventory_incomplete_types'] },
  { title: 'Kept documents whose objects are gone', statistic: 'Maximum', metrics: ['retained_documents'] },
  { title: 'Stalled records', statistic: 'Maximum', metrics: ['stalled_records'] },
  {
    title: 'Claims: applies',
    statistic: 'Sum',
    metrics: ['apply_started', 'apply_succeeded', 'apply_failed', 'apply_unresolved'],
  },
  { title: 'Claims: time to apply', statistic: 'Maximum', metrics: ['apply_duration'] },
];

/** A metric that no chart names gets one of its own. */
function allCharts(): Chart[] {
  const charted = new Set<string>(CHARTS.flatMap(({ metrics }) => metrics));
  const others = Object.keys(METRICS).filter((name): name is MetricName => !charted.has(name));
  const statisticOf = (name: MetricName): Chart['statistic'] => (METRICS[name] === 'Count' ? 'Sum' : 'Maximum');
  return [...CHARTS, ...others.map((name): Chart => ({ title: name, statistic: statisticOf(name), metrics: [name] }))];
}

/** A line for each set of dimensions, such as each cluster. Graphs take it, and alarms do not. */
function everySeries(installation: string, name: MetricName, statistic: Chart['statistic']): SearchExpression {
  const terms = `Namespace="${metricNamespace(installation)}" MetricName="${name}"`;
  const expression = `SEARCH('${terms}', '${statistic}', ${PERIOD.toSeconds()})`;
  return new SearchExpression({ expression, label: name, period: PERIOD });
}

export function createDashboard(scope: Construct, installation: string, alarms: Record<AlarmName, Alarm>): Dashboard {
  const graphs = allCharts().map(
    ({ title, statistic, metrics }) =>
      new GraphWidget({
        ...GRAPH,
        title,
        left: metrics.map((name) => everySeries(installation, name, statistic)),
        leftYAxis: { min: 0, label: METRICS[metrics[0]], showUnits: false },
      }),
  );
  return new Dashboard(scope, 'Dashboard', {
    // A dashboard's name is shared by all regions of an account.
    dashboardName: `${installation}-${Stack.of(scope).region}`,
    widgets: [
      [new AlarmStatusWidget({ title: 'Alarms', alarms: Object.values(alarms), width: FULL_WIDTH, height: 2 })],
      [
        ...graphs,
        new AlarmWidget({ ...GRAPH, title: 'Dead letters', alarm: alarms.DeadLetters }),
        new AlarmWidget({ ...GRAPH, title: 'Function errors', alarm: alarms.FunctionErrors }),
      ],
    ],
  });
}
