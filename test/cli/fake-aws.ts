import { createServer, type IncomingHttpHeaders } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { listenOnLoopback } from '../../lib/local/server-process.ts';

export interface AwsCall {
  /** Such as `GetItem` or `DescribeStacks`. */
  action: string;
  body: string;
  headers: IncomingHttpHeaders;
}

export interface AwsReply {
  status: number;
  body: string;
}

export function jsonError(name: string, message: string): AwsReply {
  return { status: 400, body: JSON.stringify({ __type: name, message }) };
}

/** An endpoint that answers as it is told. */
export async function serveAws(answer: (call: AwsCall) => AwsReply | Promise<AwsReply>) {
  const calls: AwsCall[] = [];
  const server = createServer(async (request, response) => {
    const body = (await buffer(request)).toString();
    const target = String(request.headers['x-amz-target'] ?? '').split('.')[1];
    const call = { action: target ?? new URLSearchParams(body).get('Action') ?? '', body, headers: request.headers };
    calls.push(call);
    const reply = await answer(call);
    response.writeHead(reply.status).end(reply.body);
  });
  await listenOnLoopback(server);
  const { port } = server.address() as { port: number };
  const credentials = { accessKeyId: 'local', secretAccessKey: 'local' };
  return {
    calls,
    clientConfig: { endpoint: `http://127.0.0.1:${port}`, region: 'us-east-1', credentials },
    stop() {
      server.closeAllConnections();
      server.close();
    },
  };
}

/** Stands between the command line and a local cloud, and refuses what `grantNamespace` does not allow. */
export function serveAsTenant(endpoint: string, namespace: string) {
  return serveAws(async ({ action, body, headers }) => {
    const { TableName, Key, ExpressionAttributeValues, SecretId, Name } = JSON.parse(body);
    const partition = (Key?.namespace ?? ExpressionAttributeValues?.[':namespace'])?.S;
    const allowed =
      (TableName === 'backflow-records' && partition === namespace) ||
      String(SecretId ?? Name).startsWith(`backflow/${namespace}/`);
    if (!allowed) return jsonError('AccessDeniedException', `User: tenant is not authorized to perform: ${action}`);
    const passed = ['authorization', 'content-type', 'x-amz-target', 'x-amz-date'].map((name) => [
      name,
      String(headers[name]),
    ]);
    const reply = await fetch(endpoint, { method: 'POST', body, headers: Object.fromEntries(passed) });
    return { status: reply.status, body: await reply.text() };
  });
}
