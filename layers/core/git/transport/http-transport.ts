import { HttpClient, type HttpResponse, type NetworkPolicy } from '#core/net';
import { cleanHostText, GitError, malformed } from '../base/errors.ts';
import { type Deadline, LIMITS } from '../base/limits.ts';
import type { HttpCredentials } from '../credentials/http-credentials.ts';
import { AGENT } from '../protocol/advertisement.ts';
import type { Service, Session, Transport } from '../protocol/session.ts';
import type { RepositoryUrl } from '../url/index.ts';

const MAX_REDIRECTS = 5;
const REDIRECTS = [301, 302, 303, 307, 308];
const DISCOVERY = '/info/refs';

/** Git's smart HTTP. Credentials, the client certificate included, go only to the origin of the URL. */
export class HttpTransport implements Transport {
  readonly #url: URL;
  readonly #credentials: HttpCredentials;
  readonly #client: HttpClient;
  readonly #anonymousClient: HttpClient;
  /** Where the last discovery of each service ended. */
  readonly #locations = new Map<Service, string>();

  constructor(url: RepositoryUrl, credentials: HttpCredentials, network: NetworkPolicy) {
    this.#url = new URL(url.display);
    this.#credentials = credentials;
    this.#client = new HttpClient(network, credentials.tls);
    this.#anonymousClient = new HttpClient(network, { ca: credentials.tls.ca });
  }

  async connect(deadline: Deadline): Promise<Session> {
    return {
      deadline,
      clean: (text) => this.#clean(text),
      advertise: (service) => this.#advertise(service, deadline),
      exchange: async (service, body, maxBytes) => {
        const url = new URL(`${this.#locations.get(service) ?? this.#url.href}/${service}`);
        return this.#bodyOf(await this.#send(url, service, deadline, body, maxBytes), url, service, 'result');
      },
      close: () => {},
    };
  }

  async #advertise(service: Service, deadline: Deadline): Promise<Buffer> {
    let location = this.#url.href;
    for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
      const url = new URL(`${location}${DISCOVERY}?service=${service}`);
      const response = await this.#send(url, service, deadline);
      if (!REDIRECTS.includes(response.status)) {
        const body = this.#bodyOf(response, url, service, 'advertisement');
        this.#locations.set(service, location);
        return body;
      }
      const target = response.headers.location ?? '';
      const next = URL.canParse(target, url.href) ? new URL(target, url) : undefined;
      if (!next?.pathname.endsWith(DISCOVERY)) {
        throw this.#unauthenticated(url, 'redirects to a page that is not a repository, as if to sign in');
      }
      location = `${next.protocol}//${next.host}${next.pathname.slice(0, -DISCOVERY.length)}`;
    }
    throw malformed(`more than ${MAX_REDIRECTS} redirects`);
  }

  async #send(
    url: URL,
    service: Service,
    deadline: Deadline,
    body?: Buffer,
    maxBytes: number = LIMITS.responseBytes,
  ): Promise<HttpResponse> {
    const sameOrigin = url.origin === this.#url.origin;
    const authorization = sameOrigin ? await this.#credentials.authorizer?.header(this.#client, deadline) : undefined;
    const reads = service === 'git-upload-pack';
    const isPush = !reads && body !== undefined;
    return (sameOrigin ? this.#client : this.#anonymousClient).send({
      url,
      method: body ? 'POST' : 'GET',
      headers: {
        'user-agent': AGENT,
        'cache-control': 'no-cache',
        ...(reads && { 'git-protocol': 'version=2' }),
        ...(body && { 'content-type': `application/x-${service}-request`, accept: `application/x-${service}-result` }),
        ...(authorization && { authorization }),
      },
      body,
      repeatable: !isPush,
      // After a reset on a kept connection, nothing tells whether the push had arrived.
      ownConnection: isPush,
      timeoutMs: deadline.remaining(),
      maxResponseBytes: maxBytes,
    });
  }

  #bodyOf({ status, headers, body }: HttpResponse, url: URL, service: Service, kind: string): Buffer {
    const type = headers['content-type'] ?? '';
    if (status === 200 && type.startsWith(`application/x-${service}-${kind}`)) return body;
    if (status === 200) throw malformed("a page that is not Git's smart HTTP protocol");
    const message = /html|x-git/.test(type) ? '' : this.#clean(body.toString('utf8', 0, 8192));
    const answer = `answered ${status}${message && ` "${message}"`}`;
    const where = this.#url.href;
    if (status >= 400 && status < 500) this.#credentials.authorizer?.forget();
    // Azure DevOps answers a bad credential with 203 and a sign-in page.
    if (status === 401 || status === 203) throw this.#unauthenticated(url, answer);
    if (status === 403) {
      const access = service === 'git-receive-pack' ? 'write' : 'read';
      throw new GitError('PermissionDenied', `${where} ${answer}; give the credential ${access} access`);
    }
    if (status === 404 || status === 410) {
      throw new GitError('RepositoryNotFound', `${where} ${answer}; check the URL, and that the credential may see it`);
    }
    if (status === 413) throw new GitError('LimitExceeded', `${where} ${answer}; raise the host's limit on a request`);
    if (status >= 500 || status === 429 || status === 408) {
      throw new GitError('Unreachable', `${where} ${answer}; check that the host is up and not limiting requests`);
    }
    throw new GitError('ProtocolError', `${where} ${answer}; check that the URL is the one for cloning`);
  }

  #unauthenticated(url: URL, answer: string): GitError {
    let fix = 'check that the credential in the secret is right and has not expired';
    if (!this.#credentials.authorizer) fix = 'give secretRef a secret with "username" and "password"';
    if (url.origin !== this.#url.origin) {
      fix = `credentials do not follow its redirect to ${url.origin}, so put the new address in the URL`;
    }
    return new GitError('AuthenticationFailed', `${this.#url.href} ${answer}; ${fix}`);
  }

  #clean(text: string): string {
    return cleanHostText(text, this.#credentials.authorizer?.secrets() ?? []);
  }
}
