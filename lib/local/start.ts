import { mkdir, writeFile } from 'node:fs/promises';
import http from 'node:http';
import https from 'node:https';
import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseStackOptions } from '../stack/options.ts';
import { AwsEndpoint } from './aws-endpoint.ts';
import { loopbackCertificate } from './certificate.ts';
import { HttpApi } from './http-api.ts';
import { Roles } from './iam/roles.ts';
import { EventSources } from './lambda/event-sources.ts';
import { Functions } from './lambda/functions.ts';
import { Schedules } from './lambda/schedules.ts';
import type { LocalCloud, LocalCloudOptions } from './local-cloud.ts';
import { listenOnLoopback } from './server-process.ts';
import { DynamoDb } from './services/dynamodb.ts';
import { EventBridge } from './services/event-bridge.ts';
import { LambdaApi } from './services/lambda-api.ts';
import { SecretsManager } from './services/secrets-manager.ts';
import type { Service } from './services/service.ts';
import { Sqs } from './services/sqs.ts';
import { clientEnv } from './template/account.ts';
import { deploy } from './template/deploy.ts';
import { synthesize } from './template/synthesize.ts';

const IDLE_CHECK_MS = 5;

function register<Item>(set: Set<Item>, item: Item): () => void {
  set.add(item);
  return () => set.delete(item);
}

/** Synthesizes the stack and runs its built functions against stand-ins on loopback. It starts empty. */
export async function startLocalCloud(options: LocalCloudOptions): Promise<LocalCloud> {
  const { dir, props, schedule = true, retryDelayMs = 1000, overrides = {}, nodeFlags = [], hooks = {} } = options;
  const local = parseStackOptions({ allowLoopbackRemotes: true, allowPlainHttpRemotes: true, ...props });
  const [template, certificate] = await Promise.all([
    synthesize({ ...local, vpc: undefined, domain: undefined }),
    loopbackCertificate(),
  ]);
  const logDir = resolve(dir, 'logs');
  const caFile = resolve(dir, 'ca.pem');
  await mkdir(logDir, { recursive: true });
  await writeFile(caFile, certificate.cert);

  // Idle connections stay open, so that closing one never races with a client's next request.
  const awsServer = http.createServer({ keepAliveTimeout: 0 });
  const apiServer = https.createServer({ ...certificate, keepAliveTimeout: 0 });
  const endpointUrl = `http://127.0.0.1:${await listenOnLoopback(awsServer)}`;
  const ingressUrl = `https://127.0.0.1:${await listenOnLoopback(apiServer)}`;

  const roles = new Roles();
  const dynamoDb = new DynamoDb();
  const sqs = new Sqs(endpointUrl);
  const eventBridge = new EventBridge();
  const functions = new Functions({ endpoint: endpointUrl, logDir, overrides, nodeFlags, sqs });
  const lambda = new LambdaApi(hooks, (name) => functions.all.find((one) => one.deployedName === name)?.variables);
  const services: Service[] = [dynamoDb, sqs, new SecretsManager(), eventBridge, lambda];
  const sources = new EventSources({ functions, sqs, dynamoDb, retryDelayMs });
  const schedules = new Schedules(functions);
  const api = new HttpApi(ingressUrl, functions);
  const endpoint = new AwsEndpoint(services, roles, (key) => functions.all.find((one) => one.accessKey === key));
  awsServer.on('request', (request, response) => endpoint.serve(request, response));
  apiServer.on('request', (request, response) => api.serve(request, response));

  let stopped = false;
  const isBusy = (): boolean => functions.all.some(({ pool }) => pool.busy) || sources.all.some(({ busy }) => busy);

  async function stop(): Promise<void> {
    stopped = true;
    for (const part of [schedules, ...sources.all, ...services]) part.stop?.();
    for (const server of [awsServer, apiServer]) server.close().closeAllConnections();
    await Promise.all(functions.all.map(({ pool }) => pool.stop()));
  }

  const parts = [roles, ...services, functions, sources, schedules, api];
  const provisioners = Object.fromEntries(parts.flatMap((part) => Object.entries(part.provisioners)));
  const outputs = await deploy(template, provisioners).catch(async (error: unknown) => {
    await stop();
    throw error;
  });
  for (const { pool } of functions.all) pool.grow();
  if (schedule) schedules.start();

  return {
    ingressUrl,
    caFile,
    env: {
      ...clientEnv(endpointUrl, 'local'),
      BACKFLOW_INSTALLATION: local.installation,
      BACKFLOW_RECORDS_TABLE: outputs.RecordsTable ?? '',
    },
    calls: endpoint.calls,
    events: eventBridge.events,
    policyViolations: () => [...endpoint.violations],
    invocations: (name) => functions.get(name).pool.invocations,
    runTime: (name) => functions.get(name).pool.runTime,
    invoke: (name, event) => functions.invoke(name, event),
    invokeAsync: (name, event) => functions.invokeAsync(name, event),
    runSchedule: (name = 'inventory') => schedules.run(name),
    idle: async () => {
      while (!stopped && isBusy()) await sleep(IDLE_CHECK_MS);
    },
    killFunction: (name) => functions.get(name).pool.kill('it was killed'),
    intercept: (interceptor) => register(endpoint.interceptors, interceptor),
    interceptMessages: (interceptor) => register(sqs.interceptors, interceptor),
    stop,
  };
}
