import { type Json, sameField } from '#core/data';
import type { Refuse } from './errors.ts';
import { type AliasNode, isCollection, type Node } from './tree.ts';

/** Follows what an edit does to anchors, so that it never changes an alias by accident. */
export class Anchors {
  /** The new value of each anchored node that changed; undefined if it was removed. */
  private readonly changed = new Map<Node, Json | undefined>();
  private readonly refuse: Refuse;

  constructor(refuse: Refuse) {
    this.refuse = refuse;
  }

  /** Whether a node's text gives the wanted value as it stands. */
  alreadyGives(node: Node, wanted: Json): boolean {
    if (node.kind !== 'alias') return sameField(node.value, wanted) && !this.staleAlias(node);
    if (sameField(this.valueOf(node), wanted)) return true;
    if (sameField(node.value, wanted)) this.refuseShared(node);
    return false;
  }

  /** What a node reads as, given the edits so far. */
  valueOf(node: Node): Json | undefined {
    return node.kind === 'alias' && this.changed.has(node.target) ? this.changed.get(node.target) : node.value;
  }

  /** An alias at or under a node whose anchor changed. */
  staleAlias(node: Node | undefined): AliasNode | undefined {
    if (!node || this.changed.size === 0) return undefined;
    if (node.kind === 'alias') return this.changed.has(node.target) ? node : undefined;
    for (const entry of isCollection(node) ? node.entries : []) {
      const alias = this.staleAlias(entry.keyNode) ?? this.staleAlias(entry.node);
      if (alias) return alias;
    }
    return undefined;
  }

  set(node: Node, value: Json | undefined): void {
    if (node.anchor && !sameField(node.value, value)) this.changed.set(node, value);
  }

  /** Notes that a node's text is gone, with every anchor in it. */
  remove(node: Node | undefined): void {
    if (!node) return;
    this.set(node, undefined);
    this.removeInside(node);
  }

  removeInside(node: Node): void {
    for (const entry of isCollection(node) ? node.entries : []) {
      this.remove(entry.keyNode);
      this.remove(entry.node);
    }
  }

  refuseShared(alias: AliasNode): never {
    return this.refuse(
      alias.target.anchor?.start ?? alias.start,
      'the change is to a value with an anchor, and would also change its aliases; write those out in full',
      'SharedAnchor',
    );
  }
}
