import { digest, type ObjectRef, Problem, typeName } from '#core/data';
import { joinPath, unsafePathReason } from './folder-path.ts';

export type DocumentId = ObjectRef & { kind: string; version: string };

/** Path templates for new objects, relative to the target's folder. */
export interface Placement {
  readonly byType?: Readonly<Record<string, string>> | undefined;
  readonly default?: string | undefined;
}

const DEFAULT_TEMPLATE = '{namespaceOrCluster}/{group}/{resource}/{name}.yaml';
const VARIABLES = ['namespace', 'namespaceOrCluster', 'group', 'version', 'resource', 'kind', 'name'];
const VARIABLE = /\{([^{}]*)\}/g;
const EXTENSION = /(?:\.sops)?(\.(?:yaml|yml|json))$/;
// A directory must not take the name of another object's file; a file must not pass for a kustomization or for SOPS.
const RESERVED_IN_DIRECTORY = /\.(?=(?:yaml|yml|json)$)/i;
const RESERVED_IN_FILE = /^k(?=ustomization$)|\.(?=sops$)/i;
/** Leaves room for a namespace, a group and a checkout directory within the 260 characters of a Windows path. */
const MAX_SEGMENT_LENGTH = 100;
const HASH_LENGTH = 16;
const WINDOWS_DEVICE = /^(con|prn|aux|nul|com\d|lpt\d)(\.|$)/i;

function percentEncode(text: string): string {
  return Buffer.from(text).toString('hex').toUpperCase().replace(/../g, '%$&');
}

/** Percent-encodes all but lower-case letters, digits and `.-_`, so that no two results differ only by case. */
function escapeName(name: string): string {
  return name.replace(/[^a-z0-9._-]+/g, percentEncode);
}

/**
 * Makes escaped text safe as a directory's name, or as a file's name without its extension. `reserved` matches a
 * character that would give the name another meaning.
 */
function portableSegment(text: string, reserved: RegExp): string {
  let segment = text.replace(/^\.|\.$/g, percentEncode).replace(reserved, percentEncode);
  if (WINDOWS_DEVICE.test(segment)) segment = segment.replace(/^./, percentEncode);
  if (segment.length <= MAX_SEGMENT_LENGTH) return segment;
  const start = segment.slice(0, MAX_SEGMENT_LENGTH - HASH_LENGTH - 1).replace(/%.?$/, '');
  return `${start}~${digest(text).slice(0, HASH_LENGTH)}`;
}

function templateFault(template: string): string | undefined {
  if (template.startsWith('/')) return "starts with a slash; give a path relative to the target's folder";
  const unsafe = unsafePathReason(template);
  if (unsafe) return unsafe;
  for (const [variable, name = ''] of template.matchAll(VARIABLE)) {
    if (!VARIABLES.includes(name)) return `has the unknown variable ${variable}; use {${VARIABLES.join('}, {')}}`;
  }
  const literal = template.replace(VARIABLE, 'x');
  if (/[{}]/.test(literal)) return 'has an unmatched brace; write variables as {name}';
  if (/[<>:"|?*]| \//.test(literal)) return 'cannot be checked out on Windows; remove <>:"|?* and trailing spaces';
  if (!EXTENSION.test(template)) return 'does not name a manifest file; end it with .yaml, .yml or .json';
  const file = literal.replace(EXTENSION, '').split('/').at(-1);
  if (!file) return 'has no file name; put one, such as {name}, before the extension';
  if (file.toLowerCase() === 'kustomization') return 'names a kustomization file; choose another name';
  return undefined;
}

/** What is wrong with a path template and how to fix it, if anything is. The empty template means the default. */
export function placementTemplateProblem(template: string): string | undefined {
  const fault = template === '' ? undefined : templateFault(template);
  return fault && `the template ${JSON.stringify(template)} ${fault}`;
}

/** The ways in which people spell a type, the most specific first. */
function typeNamesOf(id: DocumentId): string[] {
  const group = id.group || 'core';
  return [id.resource, id.kind.toLowerCase()]
    .flatMap((type) => [
      joinPath(id.group, id.version, type),
      `${group}/${id.version}/${type}`,
      `${type}.${id.version}.${group}`,
      `${group}/${type}`,
      `${type}.${group}`,
    ])
    .concat(id.resource, id.kind.toLowerCase());
}

function templateFor(id: DocumentId, placement: Placement): string | undefined {
  const entries = Object.entries(placement.byType ?? {});
  if (entries.length === 0) return placement.default;
  for (const name of typeNamesOf(id)) {
    const entry = entries.find(([key]) => key.toLowerCase().replace(/^\//, '') === name);
    if (entry) return entry[1];
  }
  return placement.default;
}

/** A name as the default layout spells it in a file's name. */
export function fileStem(name: string): string {
  return portableSegment(escapeName(name), RESERVED_IN_FILE);
}

function render(template: string, id: DocumentId, encrypted: boolean): string {
  const values: Record<string, string> = {
    namespace: escapeName(id.namespace),
    namespaceOrCluster: escapeName(id.namespace).replace(/^_/, '%5F') || '_cluster',
    group: escapeName(id.group),
    version: escapeName(id.version),
    resource: escapeName(id.resource),
    kind: /^[A-Za-z0-9-]+$/.test(id.kind) ? id.kind : escapeName(id.kind),
    name: escapeName(id.name),
  };
  const fill = (segment: string): string => segment.replace(VARIABLE, (_all, name: string) => values[name] ?? '');
  const directories = template.replace(EXTENSION, '').split('/');
  const file = portableSegment(fill(directories.pop() ?? '') || '_', RESERVED_IN_FILE);
  const extension = encrypted ? '.sops.yaml' : EXTENSION.exec(template)?.[1];
  const named = directories.filter((segment) => segment !== '.');
  return joinPath(...named.map((segment) => portableSegment(fill(segment), RESERVED_IN_DIRECTORY)), file + extension);
}

/**
 * The file for a new object, relative to the target's folder. An encrypted document has a file to itself, so it
 * takes the default layout when its template has no `{name}`.
 */
export function placeObject(id: DocumentId, placement: Placement = {}, options: { encrypted?: boolean } = {}): string {
  const { encrypted = false } = options;
  const template = templateFor(id, placement);
  if (!template || (encrypted && !template.includes('{name}'))) return render(DEFAULT_TEMPLATE, id, encrypted);
  const problem = placementTemplateProblem(template);
  if (problem) throw new Problem('InvalidPlacement', `cannot place ${typeName(id)}: ${problem}`);
  return render(template, id, encrypted);
}
