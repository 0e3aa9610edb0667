import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { DynamoDB } from '@aws-sdk/client-dynamodb';
import { EventBridge } from '@aws-sdk/client-eventbridge';
import { Lambda } from '@aws-sdk/client-lambda';
import { SecretsManager } from '@aws-sdk/client-secrets-manager';
import { SQS } from '@aws-sdk/client-sqs';
import { afterAll, afterEach, beforeAll, describe, expect, it, vi } from 'vitest';
import { HttpClient } from '#core/net';
import { readSettings, type Settings } from '#core/runtime';
import { AwsError } from '../../lib/local/index.ts';
import { FUNCTION_NAMES } from '../../lib/stack/props.ts';
import { startTestCloud, type TestCloud } from '../support/local-cloud.ts';
import { AWS_CLI, lacks } from '../support/programs.ts';

const file = fileURLToPath(new URL('probe-handler.mjs', import.meta.url));
const RECORDS = 'backflow-records';
const STATE = 'backflow-state';

let cloud: TestCloud;
let sqs: SQS;
let dynamo: DynamoDB;
let settings: Settings;
/** What the probes have reported, and what they are told to do. */
let seen = [];
let answer = () => ({});

const eventually = (check) => vi.waitFor(check, { timeout: 60_000, interval: 10 });
const recordsOf = (name) => seen.filter((one) => one.name === name).flatMap((one) => one.event.Records ?? []);
const bodiesOf = (name) => recordsOf(name).map((record) => record.body);
const ring = (body, group = 'g', queue = 'commit', id = randomUUID()) =>
  sqs.sendMessage({
    QueueUrl: settings.queues[queue],
    MessageBody: body,
    MessageGroupId: group,
    MessageDeduplicationId: id,
  });
const callAs = (name, ...call) => cloud.invoke(name, { call });
const never = () => new Promise(() => {});

function post(path, body, headers = {}) {
  const client = new HttpClient({ allowLoopback: true, allowPlainHttp: false }, { ca: readFileSync(cloud.caFile) });
  const request = { url: new URL(cloud.ingressUrl + path), method: 'POST', headers, body };
  return client.send({ ...request, timeoutMs: 60_000, maxResponseBytes: 1000 }).finally(() => client.close());
}

beforeAll(async () => {
  const overrides = Object.fromEntries(FUNCTION_NAMES.map((name) => [name, { file }]));
  cloud = await startTestCloud({
    schedule: false,
    retryDelayMs: 10,
    overrides,
    hooks: { echo: (event) => event, broken: () => Promise.reject(new Error('no')) },
    props: { eksLogSubscriptions: [{ clusterName: 'prod', kubeProvider: 'shop/prod' }] },
  });
  cloud.intercept(({ functionName, input }, proceed) => {
    if (!input.seen) return proceed();
    seen.push({ name: functionName, ...input.seen });
    return answer(seen.at(-1));
  });
  sqs = new SQS(cloud.clientConfig);
  dynamo = new DynamoDB(cloud.clientConfig);
  await cloud.invoke('ingress', {});
  settings = readSettings(seen.pop().env);
});

afterEach(async () => {
  answer = () => ({});
  await cloud.idle();
  seen = [];
});

afterAll(() => cloud.stop());

describe('functions', () => {
  it('get the settings and timeout of the template, and nothing from this environment', async () => {
    await cloud.invoke('commit', {});
    expect(readSettings(seen[0].env)).toMatchObject({
      recordsTable: cloud.env.BACKFLOW_RECORDS_TABLE,
      ingressUrl: cloud.ingressUrl,
      allowLoopbackRemotes: true,
      eksLogGroups: { '/aws/eks/prod/cluster': 'shop/prod' },
    });
    expect(seen[0].remainingMs).toBeGreaterThan(60_000);
    expect(seen[0].remainingMs).toBeLessThanOrEqual(120_000);
    expect(seen[0].env.PATH).toBeUndefined();
  });

  it('stay warm after an error, and log to their own file', async () => {
    answer = () => ({ log: 'a line', fail: 'broken' });
    await expect(cloud.invoke('inventory', {})).rejects.toThrow('broken');
    answer = () => ({});
    await cloud.runSchedule();
    expect(seen[1]).toMatchObject({ pid: seen[0].pid, event: { 'detail-type': 'Scheduled Event' } });
    expect(cloud.logOf('inventory')).toMatch(/a line[\s\S]*broken/);
  });

  it('get a failed asynchronous event again, from the replay queue', async () => {
    answer = ({ event }) => (event.awslogs ? { fail: 'storage is down' } : {});
    await cloud.invokeAsync('ingress', { awslogs: { data: 'abc' } });
    await cloud.idle();
    expect(seen.filter(({ event }) => event.awslogs)).toHaveLength(3);
    expect(bodiesOf('ingress').map((body) => JSON.parse(body).requestPayload)).toEqual([{ awslogs: { data: 'abc' } }]);
  });
});

describe('the HTTP API', () => {
  it('passes a route its request in format 2.0, and the answer back', async () => {
    answer = () => ({ result: { statusCode: 202, headers: { 'x-answer': 'yes' }, body: 'kept' } });
    const headers = { 'Content-Type': 'application/json', Authorization: 'Bearer t' };
    const response = await post('/audit-webhook/shop%2Eprod?timeout=30s', '{"é":1}', headers);
    expect([response.status, response.headers['x-answer'], String(response.body)]).toEqual([202, 'yes', 'kept']);
    expect(seen[0].event).toMatchObject({
      routeKey: 'POST /audit-webhook/{route}',
      pathParameters: { route: 'shop.prod' },
      rawQueryString: 'timeout=30s',
      headers: { authorization: 'Bearer t' },
      body: '{"é":1}',
      isBase64Encoded: false,
    });
  });

  it('encodes a body that is not text, and answers 500 for a function that fails', async () => {
    answer = () => ({ fail: 'broken' });
    expect((await post('/git-webhook/x', Buffer.from([255, 0]))).status).toBe(500);
    expect(seen[0].event).toMatchObject({ body: '/wA=', isBase64Encoded: true });
  });

  it('refuses an unknown path and an event over 6 MB without invoking anything', async () => {
    expect((await post('/audit-webhook/a/b', '{}')).status).toBe(404);
    expect((await post('/audit-webhook/a', Buffer.alloc(5_000_000))).status).toBe(413);
    expect((await post('/audit-webhook/a', Buffer.alloc(11_000_000))).status).toBe(413);
    expect(seen).toEqual([]);
  });
});

describe('queues', () => {
  it('let other groups pass a stuck one, which resumes in order when its process is killed', async () => {
    answer = ({ event }) => (event.Records[0].body === 'a1' ? never() : {});
    await ring('a1', 'a');
    await eventually(() => expect(bodiesOf('commit')).toEqual(['a1']));
    await ring('a2', 'a');
    await ring('b1', 'b');
    await eventually(() => expect(bodiesOf('commit')).toEqual(['a1', 'b1']));
    expect(seen[1].pid).not.toBe(seen[0].pid);

    answer = () => ({});
    await cloud.killFunction('commit');
    await cloud.idle();
    expect(bodiesOf('commit').filter((body) => body !== 'b1')).toEqual(['a1', 'a1', 'a2']);
  });

  it('drop a duplicate, and drop or repeat what an interceptor says', async () => {
    const remove = cloud.interceptMessages(({ body }) => ({ lost: 0, twice: 2 })[body]);
    for (const body of ['once', 'once', 'lost', 'twice']) await ring(body, 'g', 'reconcile', body);
    remove();
    await cloud.idle();
    expect(seen.map(({ event }) => event.Records.map(({ body }) => body))).toEqual([['once'], ['twice'], ['twice']]);
  });

  it('move a message that keeps being reported as failed to the dead-letter queue', async () => {
    answer = ({ event }) => ({ result: { batchItemFailures: [{ itemIdentifier: event.Records[0].messageId }] } });
    await ring('poison', 'g', 'inventory');
    const { QueueUrl } = await sqs.getQueueUrl({ QueueName: 'backflow-inventory-dead.fifo' });
    const { Messages } = await sqs.receiveMessage({ QueueUrl, WaitTimeSeconds: 20 });
    expect(Messages.map(({ Body }) => Body)).toEqual(['poison']);
    expect(recordsOf('inventory').map(({ attributes }) => attributes.ApproximateReceiveCount)).toEqual([...'12345']);
  });

  it('delay a timer, and refuse what a FIFO queue refuses', async () => {
    const sent = performance.now();
    await sqs.sendMessage({ QueueUrl: settings.queues.timer, MessageBody: 'later', DelaySeconds: 1 });
    await eventually(() => expect(bodiesOf('reconcile')).toEqual(['later']));
    expect(performance.now() - sent).toBeGreaterThan(990);

    const message = { QueueUrl: settings.queues.commit, MessageBody: 'x', MessageGroupId: 'g' };
    await expect(sqs.sendMessage(message)).rejects.toThrow('MessageDeduplicationId');
    await expect(sqs.sendMessage({ ...message, MessageDeduplicationId: 'd', DelaySeconds: 1 })).rejects.toThrow(
      'Delay',
    );
    await expect(ring('x', 'g'.repeat(129))).rejects.toThrow('128');
  });
});

describe('tables', () => {
  const Key = { namespace: { S: 'shop' }, id: { S: 'Kind/a' } };
  const item = (spec) => ({ ...Key, spec: { S: spec } });
  const changes = () =>
    recordsOf('reconcile').map(({ eventName, dynamodb }) => [
      eventName,
      dynamodb.OldImage?.spec.S,
      dynamodb.NewImage?.spec.S,
    ]);

  it('stream every write that changes an item, in order', async () => {
    await dynamo.putItem({ TableName: RECORDS, Item: item('1') });
    await dynamo.putItem({ TableName: RECORDS, Item: item('1') });
    const refused = { TableName: RECORDS, Item: item('no'), ConditionExpression: 'attribute_not_exists(id)' };
    await expect(dynamo.putItem(refused)).rejects.toMatchObject({ name: 'ConditionalCheckFailedException' });
    const update = { UpdateExpression: 'SET spec = :s', ExpressionAttributeValues: { ':s': { S: '2' } } };
    await dynamo.updateItem({ TableName: RECORDS, Key, ...update });
    await dynamo.deleteItem({ TableName: RECORDS, Key });
    await dynamo.batchWriteItem({ RequestItems: { [RECORDS]: [{ PutRequest: { Item: item('3') } }] } });
    await cloud.idle();
    expect(changes()).toEqual([
      ['INSERT', undefined, '1'],
      ['MODIFY', '1', '2'],
      ['REMOVE', '2', undefined],
      ['INSERT', undefined, '3'],
    ]);
  });

  it('stream a record again after a failure', async () => {
    answer = () => (seen.length === 1 ? { fail: 'once' } : {});
    await dynamo.putItem({ TableName: RECORDS, Item: { ...item('4'), id: { S: 'Kind/b' } } });
    await cloud.idle();
    expect(changes().map((change) => change[2])).toEqual(['4', '4']);
  });

  it('measure an item in bytes', async () => {
    const put = (text) =>
      dynamo.putItem({ TableName: STATE, Item: { pk: { S: 'a' }, sk: { S: 'b' }, t: { S: text } } });
    await put('e'.repeat(300_000));
    await expect(put('é'.repeat(300_000))).rejects.toThrow('Item size');
  });
});

describe('roles', () => {
  const key = (pk) => ({ pk: { S: pk }, sk: { S: 'x' } });
  const puts = (...keys) => ({ RequestItems: { [STATE]: keys.map((pk) => ({ PutRequest: { Item: key(pk) } })) } });
  const query = (pk) => ({
    TableName: STATE,
    KeyConditionExpression: 'sk = :s AND #p = :p',
    ExpressionAttributeNames: { '#p': 'pk' },
    ExpressionAttributeValues: { ':p': { S: pk }, ':s': { S: 'route#x' } },
  });

  it.each([
    ['ingress', 'dynamodb', 'GetItem', { TableName: STATE, Key: key('route#a') }],
    ['ingress', 'dynamodb', 'Query', query('cluster#a')],
    ['ingress', 'dynamodb', 'BatchWriteItem', puts('journal#a', 'journal#b')],
    ['ingress', 'dynamodb', 'Query', query('group#destination:a')],
    ['provision', 'dynamodb', 'Query', query('provision#a')],
    ['inventory', 'dynamodb', 'Scan', { TableName: RECORDS }],
  ])('let %s call %s %s within its grant', async (name, service, action, input) => {
    expect(await callAs(name, service, action, input)).not.toHaveProperty('__type');
    expect(cloud.calls[name][`${service}:${action}`]).toBeGreaterThan(0);
  });

  it.each([
    ['ingress', 'dynamodb', 'PutItem', { TableName: STATE, Item: key('route#a') }],
    ['ingress', 'dynamodb', 'Query', query('ledger#a')],
    ['ingress', 'dynamodb', 'BatchWriteItem', puts('journal#a', 'ledger#b')],
    ['ingress', 'secretsmanager', 'GetSecretValue', { SecretId: 'other/shop/git' }],
    ['ingress', 'dynamodb', 'Query', query('group#clusters')],
    ['ingress', 'events', 'PutEvents', { Entries: [{ EventBusName: 'backflow' }] }],
    ['provision', 'dynamodb', 'Query', query('journal#a')],
    ['provision', 'sqs', 'SendMessage', { QueueUrl: 'backflow-commit.fifo', MessageBody: 'x' }],
    ['ingress', 'sqs', 'SendMessage', { QueueUrl: 'backflow-timer', MessageBody: 'x' }],
    ['commit', 'dynamodb', 'Scan', { TableName: RECORDS }],
    ['commit', 'secretsmanager', 'GetSecretValue', { SecretId: 'other/shop/git' }],
  ])('refuse and record %s calling %s %s outside it', async (name, service, action, input) => {
    expect(await callAs(name, service, action, input)).toMatchObject({ __type: 'AccessDeniedException' });
    expect(cloud.policyViolations().at(-1)).toMatchObject({ functionName: name, action: `${service}:${action}` });
  });

  it('give the hash key to commit alone', async () => {
    const read = (name) => callAs(name, 'secretsmanager', 'GetSecretValue', { SecretId: settings.hashKeySecret });
    expect((await read('commit')).SecretString).toHaveLength(64);
    expect(await read('reconcile')).toMatchObject({ __type: 'AccessDeniedException' });
  });
});

describe('secrets', () => {
  it('keep a previous version, and cannot be read or recreated while marked for deletion', async () => {
    const secrets = new SecretsManager(cloud.clientConfig);
    const SecretId = 'backflow/shop/one';
    await secrets.createSecret({ Name: SecretId, SecretString: '1' });
    await expect(secrets.createSecret({ Name: SecretId })).rejects.toMatchObject({ name: 'ResourceExistsException' });
    await secrets.putSecretValue({ SecretId, SecretString: '2' });
    expect((await secrets.getSecretValue({ SecretId, VersionStage: 'AWSPREVIOUS' })).SecretString).toBe('1');
    await secrets.deleteSecret({ SecretId });
    await expect(secrets.getSecretValue({ SecretId })).rejects.toMatchObject({ name: 'InvalidRequestException' });
    await expect(secrets.createSecret({ Name: SecretId })).rejects.toMatchObject({ name: 'InvalidRequestException' });
    await secrets.restoreSecret({ SecretId });
    expect((await callAs('commit', 'secretsmanager', 'GetSecretValue', { SecretId })).SecretString).toBe('2');
  });
});

describe('the event bus', () => {
  const entry = { EventBusName: 'backflow', Source: 'backflow', DetailType: 'Tested', Detail: '{"a":1}' };

  it('keeps the events that are whole, and reports the others', async () => {
    const reply = await new EventBridge(cloud.clientConfig).putEvents({ Entries: [{ ...entry, Detail: '[]' }, entry] });
    expect(reply).toMatchObject({ FailedEntryCount: 1, Entries: [{ ErrorCode: 'MalformedDetail' }, {}] });
    expect(cloud.events).toEqual([{ source: 'backflow', detailType: 'Tested', detail: { a: 1 }, resources: [] }]);
  });

  it.each(['commit', 'reconcile', 'provision'])('takes events from %s', async (name) => {
    expect(await callAs(name, 'events', 'PutEvents', { Entries: [entry] })).toMatchObject({ FailedEntryCount: 0 });
  });
});

it("answers for a hook function with its stand-in's result or error", async () => {
  const invoke = (FunctionName) => new Lambda(cloud.clientConfig).invoke({ FunctionName, Payload: '{"a":1}' });
  expect((await invoke('echo')).Payload.transformToString()).toBe('{"a":1}');
  expect(await invoke('broken')).toMatchObject({ StatusCode: 200, FunctionError: 'Unhandled' });
  await expect(invoke('missing')).rejects.toMatchObject({ name: 'ResourceNotFoundException' });
});

it('lets an interceptor lose the reply to a write that happened', async () => {
  const Item = { pk: { S: 'lost' }, sk: { S: 'reply' } };
  const remove = cloud.intercept(async (_call, proceed) => {
    await proceed();
    throw new AwsError('Injected', 'no reply');
  });
  await expect(dynamo.putItem({ TableName: STATE, Item })).rejects.toMatchObject({ name: 'Injected' });
  remove();
  expect((await dynamo.getItem({ TableName: STATE, Key: Item })).Item).toEqual(Item);
});

describe.skipIf(lacks(AWS_CLI))('the aws command line', () => {
  it('reaches the tables, the queues and the secrets', async () => {
    const aws = async (line) => {
      const { code, stdout, stderr } = await cloud.aws(...line.split(' '));
      expect([code, stderr]).toEqual([0, '']);
      return stdout;
    };
    const [queues] = await Promise.all([
      aws('sqs list-queues'),
      aws(`dynamodb put-item --table-name ${RECORDS} --item {"namespace":{"S":"cli"},"id":{"S":"a"}}`),
      aws('secretsmanager create-secret --name backflow/cli/a --secret-string one'),
    ]);
    expect(JSON.parse(queues).QueueUrls).toContain(settings.queues.timer);
    expect(JSON.parse(await aws('secretsmanager get-secret-value --secret-id backflow/cli/a')).SecretString).toBe(
      'one',
    );
    await cloud.idle();
    expect(recordsOf('reconcile')[0].dynamodb.Keys.namespace).toEqual({ S: 'cli' });
  });
});

it('says that it serves only Invoke of Lambda', async () => {
  const call = new Lambda(cloud.clientConfig).updateFunctionConfiguration({ FunctionName: 'echo', Timeout: 5 });
  await expect(call).rejects.toThrow('Of Lambda, the local cloud serves only Invoke');
});
