import type { PullStore, StoredPull } from './pull-store.ts';
import { type ApiReply, type ApiRequest, page, serveApi } from './stand-in.ts';

const STATES = { open: 'opened', merged: 'merged', closed: 'closed' };
const DRAFT = /^\s*(\[draft\]|\(draft\)|draft:)/i;
const NOT_FOUND: ApiReply = [404, { message: '404 Not found' }];

/**
 * GitLab's API for one project, written from its REST reference and its source. The token `writer` has the scope `api`,
 * `reader` has `read_api`, and `reporter` has `api` and the role Reporter.
 */
export async function startGitLab(store: PullStore, project = 'team/apps/live', subPath = '') {
  const api = `${subPath}/api/v4`;
  const requests = `${api}/projects/${encodeURIComponent(project)}/merge_requests`;
  /** Those whose mergeability has been worked out. Until then, merging answers 405. */
  const checked = new Set<number>();
  // The last has an account, and no access.
  const accounts = () => ['', ...store.users, 'outsider'];

  const shown = (pull: StoredPull) => ({
    id: 1000 + pull.number,
    iid: pull.number,
    web_url: pull.url,
    state: STATES[pull.state],
    sha: pull.head,
    title: pull.title,
    draft: pull.draft,
    source_branch: pull.branch,
    source_project_id: pull.fromFork ? 2 : 1,
    target_project_id: 1,
    reviewers: pull.reviewers.map((username) => ({ id: accounts().indexOf(username), username })),
  });

  async function create({
    source_branch,
    target_branch,
    title,
    description = '',
  }: ApiRequest['body']): Promise<ApiReply> {
    if (!source_branch || !target_branch || !title)
      return [400, { error: 'title is missing, source_branch is missing' }];
    if (title.length > 255) return [400, { message: { title: ['is too long (maximum is 255 characters)'] } }];
    const fields = { branch: source_branch, base: target_branch, title, body: description };
    const pull = await store.open({ ...fields, draft: DRAFT.test(title) });
    if (pull === 'no branch') return [400, { message: { source_branch: ['does not exist'] } }];
    if (pull === 'duplicate')
      return [409, { message: ['Another open merge request already exists for this source branch'] }];
    return [201, shown(pull)];
  }

  async function onPull(route: string, pull: StoredPull, request: ApiRequest): Promise<ApiReply> {
    const { title = pull.title, description = pull.body, add_labels, reviewer_ids, ...fields } = request.body;
    switch (route) {
      case 'GET ':
        return [200, shown(pull)];
      case 'PUT ':
        Object.assign(pull, { title, body: description, draft: DRAFT.test(title) });
        if (add_labels) pull.labels = [...new Set([...pull.labels, ...add_labels.split(',')])];
        if (reviewer_ids)
          pull.reviewers = store.users.filter((name) => reviewer_ids.includes(accounts().indexOf(name)));
        if (fields.state_event === 'close') await store.close(pull.number);
        return [200, shown(pull)];
      case 'PUT /merge': {
        const isChecked = checked.has(pull.number);
        checked.add(pull.number);
        if (!isChecked || pull.draft || (store.checksPending && !fields.auto_merge)) {
          return [405, { message: '405 Method Not Allowed' }];
        }
        if (fields.sha && fields.sha !== pull.head)
          return [409, { message: 'SHA does not match HEAD of source branch' }];
        if (store.checksPending) pull.autoMerge = true;
        else await store.merge(pull.number);
        return [200, shown(pull)];
      }
      case 'GET /notes':
        return page(request, pull.comments.map((body) => ({ body })).reverse());
      case 'POST /notes':
        pull.comments.push(fields.body);
        return [201, fields];
      default:
        return NOT_FOUND;
    }
  }

  return serveApi(async (request) => {
    const { method, path, query } = request;
    const token = request.authorization.replace(/^Bearer /, '');
    if (!['writer', 'reader', 'reporter'].includes(token)) return [401, { message: '401 Unauthorized' }];
    if (token === 'reader' && method !== 'GET') return [403, { error: 'insufficient_scope', scope: 'api' }];
    if (path === `${api}/users`) {
      const id = accounts().indexOf(query.get('username') ?? '');
      return [200, id > 0 ? [{ id }] : []];
    }
    if (`${path}/merge_requests` === requests) {
      const group_access = { access_level: token === 'reporter' ? 20 : 40 };
      return [200, { id: 1, permissions: { project_access: null, group_access } }];
    }
    if (!path.startsWith(requests)) return [404, { message: '404 Project Not Found' }];
    if (path === requests) {
      if (method === 'POST') return create(request.body);
      const found = (await store.list()).filter(
        (pull) =>
          [null, pull.branch].includes(query.get('source_branch')) &&
          [null, pull.base].includes(query.get('target_branch')) &&
          [null, 'all', STATES[pull.state]].includes(query.get('state')),
      );
      return page(request, found.reverse().map(shown));
    }
    const [, number, rest = ''] = /^\/(\d+)(\/\w+)?$/.exec(path.slice(requests.length)) ?? [];
    const pull = await store.get(Number(number));
    return pull ? onPull(`${method} ${rest}`, pull, request) : NOT_FOUND;
  });
}
