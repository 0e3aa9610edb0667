import { answerBells, queueEventSchema } from '#core/queue';
import { createRecordServices, type RecordServices } from '#core/remotes';
import { serveBranch } from './serve-branch.ts';

let cached: RecordServices | undefined;

export async function handler(event: unknown): Promise<void> {
  cached ??= createRecordServices(process.env);
  const services = cached;
  await answerBells(queueEventSchema.parse(event), services, (bell) => serveBranch(services, bell));
}
