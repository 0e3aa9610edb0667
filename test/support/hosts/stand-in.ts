import { serveHttps } from '../loopback-https.ts';

export interface ApiRequest {
  method: string;
  /** Still percent-encoded. */
  path: string;
  query: URLSearchParams;
  authorization: string;
  // biome-ignore lint/suspicious/noExplicitAny: each route knows its own fields
  body: any;
}

export type ApiReply = [status: number, body?: unknown, headers?: Record<string, string>];

/** A page of a list, as GitHub and GitLab give one. */
export function page({ query }: ApiRequest, items: unknown[]): ApiReply {
  const size = Number(query.get('per_page') ?? 20);
  const end = size * Number(query.get('page') ?? 1);
  return [200, items.slice(end - size, end), end < items.length ? { link: '<https://next.invalid>; rel="next"' } : {}];
}

/** A JSON API on loopback HTTPS. */
export async function serveApi(answer: (request: ApiRequest) => Promise<ApiReply>) {
  const api = {
    requests: [] as ApiRequest[],
    /** Sees each request first, and may change the reply. Giving none drops the connection. */
    intercept: undefined as
      | ((request: ApiRequest, serve: () => Promise<ApiReply>) => Promise<ApiReply | undefined> | ApiReply | undefined)
      | undefined,
  };
  const server = await serveHttps(async ({ method = '', url = '', headers }, content, response) => {
    const { pathname: path, searchParams: query } = new URL(url, 'https://stand-in.invalid');
    const body = content.length > 0 ? JSON.parse(content.toString()) : {};
    const request = { method, path, query, body, authorization: headers.authorization ?? '' };
    api.requests.push(request);
    const reply = await (api.intercept ? api.intercept(request, () => answer(request)) : answer(request));
    if (!reply) return response.destroy();
    response.writeHead(reply[0], { 'content-type': 'application/json', ...reply[2] });
    response.end(reply[1] === undefined ? '' : JSON.stringify(reply[1]));
  });
  return Object.assign(api, server);
}
