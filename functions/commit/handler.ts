import { answerBells, queueEventSchema } from '#core/queue';
import { sharedRecordServices } from '#core/remotes';
import { serveBranch } from './serve-branch.ts';

export async function handler(event: unknown): Promise<void> {
  const services = sharedRecordServices();
  await answerBells(queueEventSchema.parse(event), services, (bell) => serveBranch(services, bell));
}
