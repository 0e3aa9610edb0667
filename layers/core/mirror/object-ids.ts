import { Problem, typeName } from '#core/data';
import type { ApiType } from '#core/kube';
import type { Folder, FolderDocument } from '#core/manifest/folder';
import type { DocumentId } from '#core/paths';
import { nearest } from '#core/records';
import { coversType } from '#core/rules';
import { folderAt, type MirrorReader } from './mirror-reader.ts';
import type { TargetView } from './target-view.ts';

/** A cluster object as a person names it: `deploy` and `web`. */
export interface ObjectName {
  readonly type: string;
  readonly name: string;
}

type KnownType = Omit<ApiType, 'verbs' | 'versions'>;

/** `Deployment shop/web`, as commit messages name it. */
export function objectLabel({ kind, namespace, name }: Pick<DocumentId, 'kind' | 'namespace' | 'name'>): string {
  return `${kind} ${namespace ? `${namespace}/` : ''}${name}`;
}

/** The plural that Kubernetes would give a kind, in lower case. */
export function pluralOf(kind: string): string {
  const lower = kind.toLowerCase();
  if (lower === 'endpoints') return lower;
  if (/[^aeiou]y$/.test(lower)) return `${lower.slice(0, -1)}ies`;
  return /(s|x|ch|sh)$/.test(lower) ? `${lower}es` : `${lower}s`;
}

/** For a type that the cluster no longer serves, or when it cannot be asked. */
function guessType({ group, version, kind, namespace }: FolderDocument): KnownType {
  const singular = kind.toLowerCase();
  return { group, version, kind, singular, resource: pluralOf(kind), shortNames: [], namespaced: namespace !== '' };
}

/** The ids of a folder's documents. One that names no namespace gets the target's, if the target has just one. */
export async function folderIds(view: TargetView, folder: Folder, types: readonly ApiType[]): Promise<DocumentId[]> {
  const byKind = new Map(types.map((type) => [`${type.group}/${type.kind}`, type]));
  const [first = '', ...others] = view.namespaces ?? [];
  const defaultNamespace = others.length === 0 ? first : '';
  return (await folder.documents()).map((document) => {
    const { group, version, kind, name } = document;
    const { resource, namespaced } = byKind.get(`${group}/${kind}`) ?? guessType(document);
    const namespace = namespaced ? document.namespace || defaultNamespace : '';
    return { group, version, kind, resource, namespace, name };
  });
}

function spellings({ kind, resource, singular, shortNames, group, version }: KnownType): string[] {
  const names = [resource, kind.toLowerCase(), singular, ...shortNames];
  return names.flatMap((name) => [name, `${name}.${group}`, `${name}.${version}.${group}`]);
}

/** Among types of one name, a mirrored one wins, and then the first that the cluster lists, as in kubectl. */
async function findType(mirror: MirrorReader, word: string, commit: string): Promise<KnownType> {
  const matches = (type: KnownType): boolean => spellings(type).includes(word.toLowerCase());
  let known: KnownType[] = await mirror.types();
  if (!known.some(matches)) {
    const folder = await folderAt(mirror, commit);
    known = [...known, ...(await folder.documents()).map(guessType)];
  }
  const found = known.filter(matches);
  const type = found.find((one) => mirror.view.rules.some((rule) => coversType(rule, one))) ?? found[0];
  if (type) return type;
  const guess = nearest(word, [...known.map(({ singular }) => singular), ...known.map(typeName)]);
  const advice = guess
    ? `did you mean "${guess}"?`
    : 'write it as kubectl does, such as deployment or deployments.apps';
  throw new Problem('UnknownType', `No type is called ${JSON.stringify(word.slice(0, 100))}; ${advice}`);
}

/** Without a namespace, it gives one id for each namespace that the rules name or that has the object at `commit`. */
export async function resolveObject(
  mirror: MirrorReader,
  { type: word, name }: ObjectName,
  namespace: string | undefined,
  commit: string = mirror.tip,
): Promise<DocumentId[]> {
  const { group, version, kind, resource, namespaced } = await findType(mirror, word, commit);
  const idIn = (namespace: string): DocumentId => ({ group, version, kind, resource, namespace, name });
  if (!namespaced) return [idIn('')];
  if (namespace) return [idIn(namespace)];
  const folder = await folderAt(mirror, commit);
  const documents = await folder.documents();
  const present = documents.filter((one) => one.group === group && one.kind === kind && one.name === name);
  const namespaces = [...mirror.view.rules, ...present].map((one) => one.namespace).filter((one) => one && one !== '*');
  return [...new Set(namespaces)].map(idIn);
}
