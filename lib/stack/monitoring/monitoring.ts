import { Stack } from 'aws-cdk-lib';
import type { Alarm, Dashboard } from 'aws-cdk-lib/aws-cloudwatch';
import { SnsAction } from 'aws-cdk-lib/aws-cloudwatch-actions';
import { PolicyStatement, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import { Subscription, SubscriptionProtocol, Topic } from 'aws-cdk-lib/aws-sns';
import { Construct } from 'constructs';
import { type AlarmName, createAlarms, type MonitoringProps } from './alarms.ts';
import { createDashboard } from './dashboard.ts';

/** An installation's alarms, the topic that they notify, and its dashboard. */
export class Monitoring extends Construct {
  /** Told when an alarm starts, and when it ends. */
  readonly topic: Topic;
  readonly alarms: Readonly<Record<AlarmName, Alarm>>;
  readonly dashboard: Dashboard | undefined;

  constructor(scope: Construct, id: string, props: MonitoringProps) {
    super(scope, id);
    const { installation } = props;
    // Not encrypted: it carries only names and counts, and under a key whose policy does not name CloudWatch, the
    // notices would be dropped.
    const topic = new Topic(this, 'Topic', { topicName: `${installation}-alarms`, enforceSSL: true });
    // Requiring TLS replaces the default policy, which is what would have let CloudWatch publish.
    topic.addToResourcePolicy(
      new PolicyStatement({
        principals: [new ServicePrincipal('cloudwatch.amazonaws.com')],
        actions: ['sns:Publish'],
        resources: [topic.topicArn],
        conditions: { StringEquals: { 'aws:SourceAccount': Stack.of(this).account } },
      }),
    );
    const { email } = props.alarms;
    if (email) new Subscription(this, 'Email', { topic, protocol: SubscriptionProtocol.EMAIL, endpoint: email });
    this.topic = topic;

    this.alarms = createAlarms(this, props);
    for (const alarm of Object.values(this.alarms)) {
      alarm.addAlarmAction(new SnsAction(topic));
      alarm.addOkAction(new SnsAction(topic));
    }
    if (props.dashboard) this.dashboard = createDashboard(this, installation, this.alarms);
  }
}
