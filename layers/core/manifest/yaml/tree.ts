import { isJsonObject, type Json, type JsonObject, mapFromKeys } from '#core/data';

/** Offsets in a section's text. */
export interface Span {
  start: number;
  end: number;
}

/** A value and its span, which leaves out the anchor and tag before it, and the comment and line end after it. */
interface Located extends Span {
  value: Json;
  anchor?: Span;
  tag?: Span;
}

export type ScalarStyle = 'plain' | 'single' | 'double' | 'literal' | 'folded';

export interface ScalarNode extends Located {
  kind: 'scalar';
  style: ScalarStyle;
}

export interface AliasNode extends Located {
  kind: 'alias';
  target: Node;
}

/** A `pair` is a map without braces in a flow list: `[a: b]`. */
export interface CollectionNode extends Located {
  kind: 'map' | 'list';
  style: 'block' | 'flow' | 'pair';
  entries: Entry[];
}

export type Node = ScalarNode | AliasNode | CollectionNode;

/** A map's entry or a list's item, from its key or dash to the end of its value. */
export interface Entry extends Span {
  /** Absent for a list's item and for a merge key. */
  key?: string;
  keyNode?: Node;
  /** Just after the `:` or `-`. Absent for a key without a colon and for an item of a flow list. */
  indicator?: number;
  node: Node;
}

/** One document, and what it counts towards the file's limits. */
export interface Tree {
  /** Undefined if there is nothing but comments. */
  root: Node | undefined;
  tokens: number;
  aliasBytes: number;
}

export function isCollection(node: Node): node is CollectionNode {
  return node.kind === 'map' || node.kind === 'list';
}

export function isBlockCollection(node: Node): node is CollectionNode & { style: 'block' } {
  return isCollection(node) && node.style === 'block';
}

export function isBlockScalar(node: Node): boolean {
  return node.kind === 'scalar' && (node.style === 'literal' || node.style === 'folded');
}

/** The node that a node's text ends with, looking inside block maps and lists. */
export function lastNode(node: Node): Node {
  const last = isBlockCollection(node) ? node.entries.at(-1) : undefined;
  return last ? lastNode(last.node) : node;
}

/** A copy in which no two places share a map or list, as they do through an alias. */
export function copyOf(value: Json): Json {
  if (Array.isArray(value)) return value.map(copyOf);
  return isJsonObject(value) ? mapFromKeys(Object.keys(value), (key) => copyOf(value[key] ?? null)) : value;
}

/** A map's entries. Like JSON, it leaves out those that are `undefined`. */
export function membersOf(object: JsonObject): [string, Json][] {
  return Object.entries(object).filter(([, value]) => value !== undefined);
}
