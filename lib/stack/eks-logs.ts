import { Token } from 'aws-cdk-lib';
import { ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import type { IKey } from 'aws-cdk-lib/aws-kms';
import { CfnPermission, type Function as LambdaFunction } from 'aws-cdk-lib/aws-lambda';
import { SqsEventSource } from 'aws-cdk-lib/aws-lambda-event-sources';
import { CfnSubscriptionFilter, FilterPattern, LogGroup } from 'aws-cdk-lib/aws-logs';
import type { Queue } from 'aws-cdk-lib/aws-sqs';
import { Construct } from 'constructs';
import { allow, allowKeyThrough } from './grants.ts';
import { workQueue } from './queues.ts';

const WRITE_VERBS = ['create', 'update', 'patch', 'delete', 'deletecollection'];

// A replay every five minutes for about three days, and then the dead-letter queue.
const REPLAY_SECONDS = 300;
const REPLAYS = 1000;

const AUDIT_WRITES = FilterPattern.all(
  FilterPattern.stringValue('$.stage', '=', 'ResponseComplete'),
  FilterPattern.any(...WRITE_VERBS.map((verb) => FilterPattern.stringValue('$.verb', '=', verb))),
);

export interface EksLogFeedProps {
  readonly logGroupNames: readonly string[];
  readonly handler: LambdaFunction;
  readonly queueName?: string;
  readonly encryptionKey?: IKey;
}

/** Subscribes a function to the audited writes in EKS log groups. Deliveries that it fails on are queued and replayed. */
export class EksLogFeed extends Construct {
  readonly replayQueue: Queue;

  constructor(scope: Construct, id: string, props: EksLogFeedProps) {
    super(scope, id);
    const { handler } = props;
    this.replayQueue = workQueue(this, 'Replay', {
      name: props.queueName,
      fifo: false,
      visibilitySeconds: REPLAY_SECONDS,
      maxReceiveCount: REPLAYS,
      encryptionKey: props.encryptionKey,
    });
    // Not SqsDestination, which would let the function encrypt anything with the key.
    const destination = this.replayQueue.queueArn;
    allow(handler, ['sqs:SendMessage'], [destination]);
    if (props.encryptionKey) allowKeyThrough(this, handler, props.encryptionKey, ['sqs']);
    handler.configureAsyncInvoke({ onFailure: { bind: () => ({ destination }) }, retryAttempts: 2 });
    handler.addEventSource(new SqsEventSource(this.replayQueue, { batchSize: 1, reportBatchItemFailures: true }));
    for (const [index, name] of props.logGroupNames.entries()) {
      // Named for the group, so that reordering the list replaces no subscription.
      this.#subscribe(new Construct(this, Token.isUnresolved(name) ? `Group${index}` : name), name, handler);
    }
  }

  #subscribe(scope: Construct, logGroupName: string, handler: LambdaFunction): void {
    const group = LogGroup.fromLogGroupName(scope, 'Group', logGroupName);
    const permission = new CfnPermission(scope, 'Invoke', {
      action: 'lambda:InvokeFunction',
      functionName: handler.functionArn,
      principal: ServicePrincipal.servicePrincipalName('logs.amazonaws.com'),
      sourceAccount: group.env.account,
      sourceArn: group.logGroupArn,
    });
    new CfnSubscriptionFilter(scope, 'Filter', {
      logGroupName,
      destinationArn: handler.functionArn,
      filterPattern: AUDIT_WRITES.logPatternString,
    }).node.addDependency(permission);
  }
}
