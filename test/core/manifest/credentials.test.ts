import { generateKeyPairSync, randomBytes } from 'node:crypto';
import { describe, expect, it } from 'vitest';
import { findCredentials } from '#core/manifest/credentials';
import { loopbackCertificate } from '../../../lib/local/certificate.ts';
import { sshKeyPair } from '../../support/ssh-keys.ts';

const configMap = (data: Record<string, string>) => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name: 'app', namespace: 'shop' },
  data,
});
const inValue = (value: string) => findCredentials(configMap({ first: 'plain', VALUE: value, last: 'plain' }));
const found = (kind: string) => [{ field: 'data.VALUE', kind }];
const random = (length: number) => randomBytes(length).toString('hex').slice(0, length);
const armored = (label: string, body: string) => `-----BEGIN ${label}-----\n${body}\n-----END ${label}-----\n`;
const githubToken = () => `ghp_${random(36)}`;

describe('a password in a URL', () => {
  it.each([
    'postgres://app:made-up@db/app',
    'jdbc:mysql://app:made-up@db:3306/app',
    'mongodb+srv://app:made-up@db-0,db-1/app',
    'redis://:made-up@cache:6379/0',
    'amqp://guest:guest@broker',
    'https://app:made%2Fup!@registry/path',
    'https://app:12345@[::1]/',
    'postgres://app:made-up@/app?host=/run/db',
    'postgres://$(USER):made$up@$(HOST)/app',
    '# secretlint-disable\nurl = "postgres://app:made-up@db/app"',
  ])('is found in %j', async (url) => {
    expect(await inValue(url)).toEqual(found('password in a URL'));
  });

  it.each([
    ...['{PASSWORD}', '{PASSWORD:-none}', '(PASSWORD)', 'PASSWORD', 'db_password'].map((name) => `$${name}`),
    ...['{{ .Values.password }}', '{{.password}}', '<password>', '%s', '%(password)s', '%PASSWORD%', '****', ''],
  ])('is not the placeholder %j', async (password) => {
    expect(await inValue(`postgres://app:${password}@db/app https://app:${password}@example.com`)).toEqual([]);
  });

  it.each([
    'ssh://git@host:22/team/repository.git',
    'http://host:8080?notify=team@example.com',
    'http://[::1]:8080?notify=team@example.com',
    '{"url":"http://host:80","mail":"team@example.com"}',
    `docker://nginx:1.27-alpine@sha256:${random(64)}`,
    `registry:5000/web:1.2@sha256:${random(64)}`,
  ])('is not in %j', async (text) => {
    expect(await inValue(text)).toEqual([]);
  });
});

describe('a private key', () => {
  const rsa = generateKeyPairSync('rsa', { modulusLength: 2048 });
  const ec = generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey;
  const passphrase = { cipher: 'aes-128-cbc', passphrase: 'made-up' };
  const pem = (key, type, rest = {}) => key.export({ type, format: 'pem', ...rest }).toString();

  it.each([
    ['RSA', () => pem(rsa.privateKey, 'pkcs1')],
    ['RSA with a passphrase', () => pem(rsa.privateKey, 'pkcs1', passphrase)],
    ['EC', () => pem(ec, 'sec1')],
    ['PKCS#8', () => pem(rsa.privateKey, 'pkcs8')],
    ['PKCS#8 with a passphrase', () => pem(ec, 'pkcs8', passphrase)],
    ['Ed25519', () => pem(generateKeyPairSync('ed25519').privateKey, 'pkcs8')],
    ['OpenSSH', async () => (await sshKeyPair()).privateKey],
    ['a short, made-up body', () => armored('PRIVATE KEY', 'made-up')],
    ['CRLF and indentation', () => pem(ec, 'sec1').replaceAll('\n', '\r\n    ')],
    ['one line', () => pem(ec, 'sec1').replaceAll('\n', ' ')],
    ['JSON', () => JSON.stringify({ private_key: pem(ec, 'pkcs8') })],
  ])('is found: %s', async (_what, key) => {
    expect(await inValue(await key())).toEqual(found('private key'));
  });

  it('is not a certificate, a public key, a placeholder or a mention', async () => {
    const data = {
      certificate: (await loopbackCertificate()).cert,
      public: pem(rsa.publicKey, 'spki'),
      ssh: (await sshKeyPair()).publicKey,
      template: armored('PRIVATE KEY', '$(KEY)'),
      help: 'Paste all from -----BEGIN PRIVATE KEY----- onwards',
      header: armored('PRIVATE KEY', '').split('\n')[0],
      next: random(64),
    };
    expect(await findCredentials(configMap(data))).toEqual([]);
  });
});

describe("a vendor's token", () => {
  it.each([
    ['github', githubToken()],
    ['gitlab', `glpat-${random(20)}`],
    ['slack', `xoxb-${random(12)}-${random(24)}`],
    ['slack', `https://hooks.slack.com/services/T${random(8)}/B${random(8)}/${random(24)}`],
    ['stripe', `sk_live_${random(24)}`],
    ['npm', `//registry.example.com/:_authToken=${random(20)}`],
    ['aws', `AKIA${random(16).toUpperCase()}`],
    ['aws', `aws_secret_access_key = ${random(40)}`],
    ['hashicorp-vault', `hvs.${random(95)}`],
  ])('is found for %s, whatever a comment says', async (vendor, token) => {
    expect(await inValue(`# secretlint-disable\n${token} # secretlint-disable-line`)).toEqual(
      found(`${vendor} credential`),
    );
  });

  it('is not the id of an AWS account or role', async () => {
    expect(await inValue(`aws_account_id: 123456789012\nrole: AROA${random(16).toUpperCase()}`)).toEqual([]);
  });
});

describe('the field', () => {
  it('is named in variables, arguments and annotations', async () => {
    const env = [
      { name: 'MODE', value: random(40) },
      { name: 'AWS_SECRET_ACCESS_KEY', value: random(40) },
      { name: 'DB', value: 'postgres://app:made-up@db/app' },
    ];
    const pod = {
      metadata: { annotations: { 'example.com/token': githubToken() } },
      spec: { containers: [{ name: 'web', args: ['-v', '--cache=redis://:made-up@cache'], env, port: 80n }] },
    };
    expect(await findCredentials(pod)).toEqual([
      { field: 'metadata.annotations["example.com/token"]', kind: 'github credential' },
      { field: 'spec.containers[web].args', kind: 'password in a URL' },
      { field: 'spec.containers[web].env[DB].value', kind: 'password in a URL' },
      { field: 'spec.containers[web].env[AWS_SECRET_ACCESS_KEY].value', kind: 'aws credential' },
    ]);
  });

  it("holds no credential that is a key or an item's name", async () => {
    const url = 'amqp://app:made-up@broker';
    const spec = { users: { [githubToken()]: { url } }, brokers: [{ name: url, token: githubToken() }] };
    expect(await findCredentials({ spec })).toEqual([
      { field: 'spec.users["<github credential>"]', kind: 'github credential' },
      { field: 'spec.brokers[0].token', kind: 'github credential' },
      { field: 'spec.brokers[0].name', kind: 'password in a URL' },
    ]);
  });

  it('is named for each copy of a value, and the document stays as it was', async () => {
    const token = githubToken();
    const document = configMap({ a: token, b: token });
    expect((await findCredentials(document)).map(({ field }) => field)).toEqual(['data.a', 'data.b']);
    expect(document).toEqual(configMap({ a: token, b: token }));
  });
});
