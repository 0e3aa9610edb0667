import type { FieldPath, Json, JsonObject } from '#core/data';
import type { HelmRequest } from '#core/manifest/render';
import type { Chart } from './contract.ts';
import type { Draft } from './draft.ts';
import type { Variables } from './variables.ts';

interface LayerBase {
  /** As it is written, with its placeholders. */
  readonly content: Json;
  readonly variables: Variables;
  /**
   * An `unreadable` Secret has no content here, and may set any value. A secret is `possible` in what only the cluster
   * shows, since its applier may have filled one in.
   */
  readonly secret?: 'read' | 'unreadable' | 'possible' | undefined;
  /** What it is read from, if that is not the release's own document. Other releases may read it too. */
  readonly input?: string | undefined;
  /** Missing if the layer may not be written. */
  readonly save?: ((draft: Draft, content: Json) => void) | undefined;
}

/** A map of values. One that `isAbsent` is added only if no other can take a value. */
export interface MapLayer extends LayerBase {
  readonly type: 'map';
  readonly isAbsent?: boolean;
  /** A null in it may not reach the cluster: to the client-side apply that Argo CD uses, it means removal. */
  readonly dropsNulls?: boolean;
  /** It stands for a part of the chart's defaults. */
  readonly isDefault?: boolean;
}

/** One value, set as by Helm's `--set`. */
export interface AssignmentLayer extends LayerBase {
  readonly type: 'assignment';
  readonly path: FieldPath;
}

export type ValuesLayer = MapLayer | AssignmentLayer;

/** A `HelmRelease`'s changes to what its chart gives. */
export interface PostRendering {
  /** `spec.postRenderers` as it is written. */
  readonly renderers: Json[];
  readonly variables: Variables;
  /** What helm-controller adds to every object's metadata. */
  readonly commonMetadata: JsonObject;
  readonly save?: ((draft: Draft, renderers: Json[]) => void) | undefined;
}

/** One chart with its values, as helm-controller or Argo CD installs it. */
export interface Release {
  loadChart(): Promise<Chart>;
  readonly options: Omit<HelmRequest, 'chart' | 'values'>;
  /** Each goes over those before it. */
  readonly layers: readonly ValuesLayer[];
  /** Argo CD has none. */
  readonly postRendering?: PostRendering;
}
