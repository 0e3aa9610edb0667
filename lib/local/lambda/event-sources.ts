import * as z from 'zod';
import type { DynamoDb } from '../services/dynamodb.ts';
import type { Sqs } from '../services/sqs.ts';
import type { BatchSource } from './batch-source.ts';
import type { Functions } from './functions.ts';
import { QueueSource } from './queue-source.ts';
import { StreamSource } from './stream-source.ts';

const mappingSchema = z.object({
  FunctionName: z.string(),
  EventSourceArn: z.string(),
  BatchSize: z.number(),
  FunctionResponseTypes: z.array(z.string()).default([]),
  MaximumRecordAgeInSeconds: z.number().default(86_400),
});

export interface EventSourceOptions {
  readonly functions: Functions;
  readonly sqs: Sqs;
  readonly dynamoDb: DynamoDb;
  readonly retryDelayMs: number;
}

/** Starts what an `AWS::Lambda::EventSourceMapping` with these properties describes. */
export function startEventSource(properties: unknown, options: EventSourceOptions): BatchSource {
  const mapping = mappingSchema.parse(properties);
  const { EventSourceArn: arn } = mapping;
  const settings = {
    pool: options.functions.get(mapping.FunctionName).pool,
    batchSize: mapping.BatchSize,
    reportsItemFailures: mapping.FunctionResponseTypes.includes('ReportBatchItemFailures'),
    retryDelayMs: options.retryDelayMs,
  };
  if (arn.startsWith('arn:aws:sqs:')) return new QueueSource(options.sqs.queue(arn), settings);
  const source = new StreamSource(settings, mapping.MaximumRecordAgeInSeconds);
  options.dynamoDb.streams.on(arn, (record) => source.add(record));
  return source;
}
