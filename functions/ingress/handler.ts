import { messageOf } from '#core/data';
import { deliveriesIn } from '#core/queue';
import { createServices, type Services } from '#core/runtime';
import { receivePush } from './git-webhook.ts';
import { type HttpRequest, httpRequestSchema, type Reply, reply } from './http.ts';
import { receiveAuditWebhook, receiveEksLogs } from './receive-audit.ts';

let services: Services | undefined;

async function serve(services: Services, request: HttpRequest): Promise<Reply> {
  try {
    const { route, id } = request.pathParameters;
    if (route !== undefined) return await receiveAuditWebhook(services, route, request);
    if (id !== undefined) return await receivePush(services, id, request);
    return reply(404, { message: 'Not Found' });
  } catch (error) {
    services.telemetry.error('A delivery could not be stored', { error: messageOf(error) });
    return reply(503, { message: 'The delivery could not be stored; send it again' });
  }
}

/** Takes an HTTP request, a delivery of EKS logs, or failed deliveries of them to replay. */
export async function handler(event: unknown): Promise<Reply | undefined> {
  services ??= createServices(process.env);
  const request = httpRequestSchema.safeParse(event);
  if (request.success) return serve(services, request.data);
  for (const delivery of deliveriesIn(event)) await receiveEksLogs(services, delivery);
  return undefined;
}
