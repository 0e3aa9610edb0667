import { Problem, typeName } from '#core/data';
import type { ApiType } from '#core/kube';
import type { FolderDocument } from '#core/manifest/folder';
import type { DocumentId } from '#core/paths';
import { nearest } from '#core/records';
import { coversType } from '#core/rules';
import { parseNames, pluralOf, usageError } from '../arguments.ts';
import type { Mirror } from './mirror.ts';

/** A cluster object as a person names it: `deploy` and `web`. */
export interface ObjectName {
  readonly type: string;
  readonly name: string;
}

type KnownType = Omit<ApiType, 'verbs' | 'versions'>;

export function parseObjectName(words: readonly string[]): ObjectName {
  const [first, extra] = parseNames(words);
  if (first && !extra) return { type: first.kind, name: first.name };
  throw usageError('Name one object, as in "deployment/web"');
}

/** `Deployment shop/web`, as commit messages name it. */
export function objectLabel({ kind, namespace, name }: Pick<DocumentId, 'kind' | 'namespace' | 'name'>): string {
  return `${kind} ${namespace ? `${namespace}/` : ''}${name}`;
}

/** For a type that the cluster no longer serves, or when it cannot be asked. */
function guessType({ group, version, kind, namespace }: FolderDocument): KnownType {
  const singular = kind.toLowerCase();
  return { group, version, kind, singular, resource: pluralOf(kind), shortNames: [], namespaced: namespace !== '' };
}

/** Ids for a folder's documents, in which only namespaced types have a namespace. */
export function idsOf(documents: readonly FolderDocument[], types: readonly ApiType[], mirror: Mirror): DocumentId[] {
  const byKind = new Map(types.map((type) => [`${type.group}/${type.kind}`, type]));
  const [only = '', second] = mirror.namespaces ?? [];
  return documents.map((document) => {
    const { group, version, kind, name } = document;
    const { resource, namespaced } = byKind.get(`${group}/${kind}`) ?? guessType(document);
    const namespace = namespaced ? document.namespace || (second ? '' : only) : '';
    return { group, version, kind, resource, namespace, name };
  });
}

function spellings({ kind, resource, singular, shortNames, group, version }: KnownType): string[] {
  const names = [resource, kind.toLowerCase(), singular, ...shortNames];
  return names.flatMap((name) => [name, `${name}.${group}`, `${name}.${version}.${group}`]);
}

/** Among types of one name, a mirrored one wins, and then the first that the cluster lists, as in kubectl. */
async function findType(mirror: Mirror, word: string, commit: string): Promise<KnownType> {
  const matches = (type: KnownType): boolean => spellings(type).includes(word.toLowerCase());
  let known: KnownType[] = await mirror.types();
  if (!known.some(matches)) known = [...known, ...(await (await mirror.folderAt(commit)).documents()).map(guessType)];
  const found = known.filter(matches);
  const type = found.find((one) => mirror.rules.some((rule) => coversType(rule, one))) ?? found[0];
  if (type) return type;
  const guess = nearest(word, [...known.map(({ singular }) => singular), ...known.map(typeName)]);
  const advice = guess
    ? `did you mean "${guess}"?`
    : 'write it as kubectl does, such as deployment or deployments.apps';
  throw new Problem('UnknownType', `No type is called ${JSON.stringify(word.slice(0, 100))}; ${advice}`);
}

/** Without a namespace, it gives one id for each namespace that the rules name or that has the object at `commit`. */
export async function resolveObject(
  mirror: Mirror,
  { type: word, name }: ObjectName,
  namespace: string | undefined,
  commit: string = mirror.tip,
): Promise<DocumentId[]> {
  const { group, version, kind, resource, namespaced } = await findType(mirror, word, commit);
  const idIn = (namespace: string): DocumentId => ({ group, version, kind, resource, namespace, name });
  if (!namespaced || namespace) return [idIn(namespaced ? (namespace ?? '') : '')];
  const documents = await (await mirror.folderAt(commit)).documents();
  const present = documents.filter((one) => one.group === group && one.kind === kind && one.name === name);
  const namespaces = [...mirror.rules, ...present].map((one) => one.namespace).filter((one) => one && one !== '*');
  return [...new Set(namespaces)].map(idIn);
}
