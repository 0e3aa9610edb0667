import { Duration } from 'aws-cdk-lib';
import type { HttpApi } from 'aws-cdk-lib/aws-apigatewayv2';
import { Alarm, type AlarmProps, type IMetric, MathExpression, TreatMissingData } from 'aws-cdk-lib/aws-cloudwatch';
import type { IFunction } from 'aws-cdk-lib/aws-lambda';
import type { Queue } from 'aws-cdk-lib/aws-sqs';
import type { Construct } from 'constructs';
import { parseDuration, SECOND } from '#core/data';
import { PERIOD, sweepMetric } from './metrics.ts';

export type AlarmName = 'JournalAge' | 'DeadLetters' | 'SilentAudit' | 'StalledRecords' | 'FunctionErrors';

/** What the sweep measures every five minutes can miss a period of that length. */
const SWEEP_PERIOD = Duration.minutes(10);

/** The parts of an installation that the alarms watch. */
export interface Watched {
  readonly installation: string;
  readonly httpApi: HttpApi;
  readonly functions: Readonly<Record<string, IFunction>>;
  readonly queues: Readonly<Record<string, Queue | undefined>>;
}

export interface AlarmLimits {
  readonly journalAge: string;
  readonly auditSilence: string;
}

function sumOf(label: string, usingMetrics: Record<string, IMetric>): MathExpression {
  const expression = `SUM([${Object.keys(usingMetrics).join(', ')}])`;
  return new MathExpression({ label, expression, usingMetrics, period: PERIOD });
}

function deadLetters({ queues }: Watched): MathExpression {
  const depths = Object.entries(queues).flatMap(([label, queue]): [string, IMetric][] => {
    const dead = queue?.deadLetterQueue?.queue;
    return dead ? [[label, dead.metricApproximateNumberOfMessagesVisible({ label })]] : [];
  });
  return sumOf('dead letters', Object.fromEntries(depths));
}

/** The ingress answers 503 when it cannot store a delivery, which Lambda counts as a success. */
function errors({ functions, httpApi }: Watched): MathExpression {
  const byFunction = Object.entries(functions).map(([label, handler]) => [label, handler.metricErrors({ label })]);
  return sumOf('errors', {
    ...Object.fromEntries(byFunction),
    api: httpApi.metricServerError({ label: 'API 5xx', statistic: 'Sum' }),
  });
}

/** Each alarm has an entry of its name in docs/operations.md. */
export function createAlarms(scope: Construct, watched: Watched, limits: AlarmLimits): Record<AlarmName, Alarm> {
  const { installation } = watched;
  const seconds = (duration: string): number => (parseDuration(duration) ?? 0) / SECOND;
  const alarm = (name: AlarmName, props: AlarmProps): Alarm =>
    new Alarm(scope, name, {
      treatMissingData: TreatMissingData.NOT_BREACHING,
      ...props,
      alarmName: `${installation}-${name}`,
      alarmDescription: `${props.alarmDescription} Runbook: docs/operations.md#${name.toLowerCase()}`,
    });
  return {
    JournalAge: alarm('JournalAge', {
      alarmDescription: `A change has waited ${limits.journalAge} for Git, or the schedule has stopped.`,
      metric: sweepMetric(installation, 'journal_age', PERIOD),
      threshold: seconds(limits.journalAge),
      evaluationPeriods: 2,
      // It is measured every minute, even when it is zero, so this also watches the sweep that feeds the others.
      treatMissingData: TreatMissingData.BREACHING,
    }),
    DeadLetters: alarm('DeadLetters', {
      alarmDescription: 'A dead-letter queue holds a message.',
      metric: deadLetters(watched),
      threshold: 1,
      evaluationPeriods: 1,
    }),
    SilentAudit: alarm('SilentAudit', {
      alarmDescription: `A cluster has sent no audit event for ${limits.auditSilence}, so its changes have no authors.`,
      metric: sweepMetric(installation, 'audit_silence', SWEEP_PERIOD),
      threshold: seconds(limits.auditSilence),
      evaluationPeriods: 1,
    }),
    StalledRecords: alarm('StalledRecords', {
      alarmDescription: 'A record is stalled, and needs a person.',
      metric: sweepMetric(installation, 'stalled_records', SWEEP_PERIOD),
      threshold: 1,
      evaluationPeriods: 3,
    }),
    FunctionErrors: alarm('FunctionErrors', {
      alarmDescription: 'Functions keep failing, or the API keeps answering 5xx.',
      metric: errors(watched),
      threshold: 1,
      evaluationPeriods: 3,
      datapointsToAlarm: 2,
    }),
  };
}
