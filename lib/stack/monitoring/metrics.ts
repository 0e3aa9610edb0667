import { Duration } from 'aws-cdk-lib';
import { Metric, SearchExpression } from 'aws-cdk-lib/aws-cloudwatch';
import type { MetricName } from '#core/telemetry';

export const PERIOD = Duration.minutes(5);

export type Statistic = 'Sum' | 'Maximum';

/** Each installation has its own, so that two in one account do not mix their metrics. */
export function metricNamespace(installation: string): string {
  return `Backflow/${installation}`;
}

/** The highest value of something that the inventory reports on its schedule. Powertools adds its one dimension. */
export function scheduledMetric(installation: string, metricName: MetricName, period: Duration): Metric {
  const dimensionsMap = { service: 'inventory' };
  return new Metric({
    namespace: metricNamespace(installation),
    metricName,
    dimensionsMap,
    statistic: 'Maximum',
    period,
  });
}

/** A line for each set of dimensions, such as each cluster. Graphs take it, and alarms do not. */
export function everySeries(installation: string, name: MetricName, statistic: Statistic): SearchExpression {
  const terms = `Namespace="${metricNamespace(installation)}" MetricName="${name}"`;
  const expression = `SEARCH('${terms}', '${statistic}', ${PERIOD.toSeconds()})`;
  return new SearchExpression({ expression, label: name, period: PERIOD });
}
