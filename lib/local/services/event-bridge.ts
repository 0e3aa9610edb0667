import { randomUUID } from 'node:crypto';
import * as z from 'zod';
import { isJsonObject, type JsonObject, parseJson, tryReading } from '#core/data';
import { arnOf } from '../template/account.ts';
import type { Provisioners } from '../template/deploy.ts';
import type { Permission } from './iam.ts';
import { type Actions, AwsError, type Service } from './service.ts';

const MAX_ENTRIES = 10;
const MAX_REQUEST_BYTES = 256 * 1024;
/** `backflow dev` may run for days. */
const MAX_KEPT = 10_000;

const entrySchema = z.object({
  EventBusName: z.string().default('default'),
  Source: z.string().optional(),
  DetailType: z.string().max(128).optional(),
  Detail: z.string().optional(),
  Resources: z.array(z.string()).default([]),
});
const putSchema = z.object({ Entries: z.array(entrySchema).min(1).max(MAX_ENTRIES) });

/** An event that reached one of the stack's buses. */
export interface BusEvent {
  readonly source: string;
  readonly detailType: string;
  readonly detail: JsonObject;
  readonly resources: readonly string[];
}

type EntryResult = { EventId: string } | { ErrorCode: string; ErrorMessage: string };

const busArn = (name: string): string => (name.startsWith('arn:') ? name : arnOf('events', `event-bus/${name}`));

/** Keeps the newest events that were put on the template's buses. It runs no rules. */
export class EventBridge implements Service {
  readonly name = 'events';
  readonly actions: Actions = { PutEvents: (input) => this.#putAll(input) };
  readonly events: BusEvent[] = [];
  readonly #buses = new Set<string>();

  readonly provisioners: Provisioners = {
    'AWS::Events::EventBus': ({ properties }) => {
      const { Name } = z.object({ Name: z.string() }).parse(properties);
      this.#buses.add(busArn(Name));
      return { Ref: Name, Name, Arn: busArn(Name) };
    },
  };

  permissions(action: string, input: unknown): Permission[] {
    const buses = putSchema.safeParse(input).data?.Entries.map((entry) => busArn(entry.EventBusName)) ?? [];
    return buses.map((resource) => ({ action: `events:${action}`, resource }));
  }

  #putAll(input: unknown): unknown {
    const { Entries } = putSchema.parse(input);
    const texts = Entries.flatMap((entry) => [entry.Source, entry.DetailType, entry.Detail, ...entry.Resources]);
    if (Buffer.byteLength(texts.join('')) > MAX_REQUEST_BYTES) {
      throw new AwsError('ValidationException', `The entries are larger than ${MAX_REQUEST_BYTES} bytes`);
    }
    const results = Entries.map((entry) => this.#put(entry));
    this.events.splice(0, this.events.length - MAX_KEPT);
    return { Entries: results, FailedEntryCount: results.filter((result) => 'ErrorCode' in result).length };
  }

  #put({ EventBusName, Source, DetailType, Detail, Resources }: z.infer<typeof entrySchema>): EntryResult {
    if (!Source || !DetailType || !Detail) {
      return { ErrorCode: 'InvalidArgument', ErrorMessage: 'Source, DetailType and Detail are required' };
    }
    const detail = tryReading(() => parseJson(Detail));
    if (!isJsonObject(detail)) return { ErrorCode: 'MalformedDetail', ErrorMessage: 'Detail is not a JSON object' };
    // As on AWS, an event for a bus that does not exist is accepted and dropped.
    if (this.#buses.has(busArn(EventBusName))) {
      this.events.push({ source: Source, detailType: DetailType, detail, resources: Resources });
    }
    return { EventId: randomUUID() };
  }
}
