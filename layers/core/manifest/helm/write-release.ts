import { listSome, Problem, sameJson } from '#core/data';
import { applyChanges, changesBetween, type FieldChange, identityOf, nameOf, overlaps } from '#core/manifest/kustomize';
import { isHook } from '#core/manifest/noise';
import { changedFields } from '#core/manifest/object';
import type { DocumentId } from '#core/paths';
import { valueName } from './assignments.ts';
import { type Baseline, baselineOf, renderRelease } from './baseline.ts';
import {
  type ReleaseContext,
  type ReleaseRef,
  ReleaseRefusal,
  type ReleaseWrite,
  type RenderedEdit,
} from './contract.ts';
import { Draft } from './draft.ts';
import { type Goal, goalOf, stateOf } from './goal.ts';
import { unknowable } from './hidden-fields.ts';
import { changesTo } from './output.ts';
import { PatchSearch } from './patch-object.ts';
import { readRelease } from './read-release.ts';
import { releaseName } from './release-of.ts';
import { type NearMiss, type Trial, ValueSearch } from './search-values.ts';

/** What can keep a value from being written where a patch still can be. */
const LOCAL_REFUSALS = ['SharedAnchor', 'UneditableFile', 'KustomizeConflict'];
const MAX_NAMED = 8;

const UNCHANGED: ReleaseWrite = {
  changed: false,
  fields: [],
  values: [],
  patched: [],
  conflicts: [],
  documents: [],
  files: [],
  renders: 0,
};

/** A release has no place for an object that its chart lacks, nor for the absence of one that it has. */
export function refuseLifecycle(ref: ReleaseRef, id: DocumentId, what: 'created' | 'deleted'): ReleaseRefusal {
  const release = releaseName(ref);
  const message =
    what === 'deleted'
      ? `${nameOf(id)} was deleted, but the chart of ${release} gives it; turn it off in the release's values`
      : `${nameOf(id)} has the marks of ${release}, whose chart does not give it; turn it on in the release's values, or remove the marks to give it a file of its own`;
  return new ReleaseRefusal('NotRendered', message);
}

export function refuseHook(ref: ReleaseRef, id: DocumentId): ReleaseRefusal {
  const message = `${nameOf(id)} is a hook of ${releaseName(ref)}, which each upgrade makes anew; change the chart or its values in Git`;
  return new ReleaseRefusal('HelmHook', message);
}

async function findBaseline(context: ReleaseContext, ref: ReleaseRef, id: DocumentId): Promise<Baseline> {
  for await (const release of readRelease(context, ref, true)) {
    const baseline = baselineOf(await renderRelease(context, release), id);
    if (baseline) return baseline;
  }
  throw refuseLifecycle(ref, id, 'created');
}

/** Why some fields have no place in a release, and the way out. */
function whyNoValue({ release, renders, secrecy }: Baseline, trial: Trial, nearMisses: readonly NearMiss[]): string {
  const { postRendering, layers } = release;
  const near = nearMisses.find(({ change }) => trial.remaining.some(({ path }) => overlaps(path, change.path)));
  const patch = !postRendering
    ? 'Argo CD has no place for a patch'
    : postRendering.save
      ? 'no patch gives it either'
      : "a patch needs the HelmRelease in the target's folder";
  const rest = trial.paths.length > 0 ? ", so the edit's other fields are not written either" : '';
  if (!layers.some(({ save }) => save))
    return `the target's folder has no values that only this release reads, and ${patch}; give it a values file there`;
  if (near) {
    const { object, change } = near.besides;
    const [field] = change
      ? changedFields(applyChanges(object, [{ ...change, to: change.from }]), applyChanges(object, [change]))
      : [];
    const other = `${field ? `${field} of ` : ''}${object.kind} ${identityOf(object)?.name}`;
    const cause = `${near.paths.map(valueName).join(' and ')} would also change ${other}`;
    return `${secrecy.scrub(cause)}, and ${patch}${rest}; set that value in Git if both are meant, or undo the edit`;
  }
  const searched =
    renders.left > 0 ? 'no value that may be written gives it' : `${renders.count} renders found no value for it`;
  return `${searched}, and ${patch}${rest}; give the chart a value for it, or undo the edit`;
}

/** One edit on its way into a release. */
class ReleaseEdit {
  readonly #context: ReleaseContext;
  readonly #ref: ReleaseRef;
  readonly #id: DocumentId;
  readonly #baseline: Baseline;
  readonly #goal: Goal;

  constructor(context: ReleaseContext, ref: ReleaseRef, edit: RenderedEdit, baseline: Baseline) {
    this.#context = context;
    this.#ref = ref;
    this.#id = edit.id;
    this.#baseline = baseline;
    this.#goal = goalOf(baseline.rendered, edit);
  }

  async write(isOtherVersion: boolean): Promise<ReleaseWrite> {
    const { release, rendered, raw, output, renders } = this.#baseline;
    const { wanted, unexplained } = this.#goal;
    const remaining = changesTo(rendered, wanted);
    if (remaining.length === 0) return { ...UNCHANGED, renders: renders.count };
    const isUncertain = ({ path, from }: FieldChange): boolean =>
      path[0] !== 'metadata' && (from === undefined || unexplained.some((other) => overlaps(other.path, path)));
    if (isOtherVersion && remaining.some(isUncertain)) {
      const cause = `the chart gives it as ${rendered.apiVersion}; make the change in Git, or mirror that version`;
      throw this.#refusal('ReleaseUnsupported', remaining.filter(isUncertain), cause);
    }
    const hidden = unknowable(this.#baseline, this.#goal, remaining);
    if (hidden.length > 0) {
      const cause =
        'the chart makes it up at each render, or takes it from the cluster or a Secret; set it in the values, through a Secret if it is one';
      throw this.#refusal('SecretValue', hidden, cause);
    }
    const start: Trial = { layers: release.layers, raw, output, remaining, paths: [] };
    const search = new ValueSearch(this.#baseline, wanted, start);
    const trial = await search.run();
    try {
      return await this.#save(trial, remaining, search.nearMisses);
    } catch (error) {
      const isLocal = error instanceof Problem && LOCAL_REFUSALS.includes(error.reason);
      if (!isLocal || trial === start || !release.postRendering?.save) throw error;
      return this.#save(start, remaining, []);
    }
  }

  async #save(trial: Trial, all: readonly FieldChange[], nearMisses: readonly NearMiss[]): Promise<ReleaseWrite> {
    const { release, renders, secrecy } = this.#baseline;
    const { postRendering } = release;
    const { remaining, layers, paths } = trial;
    const secret = remaining.filter((change) => secrecy.touches(this.#id, change));
    if (secret.length > 0) {
      const cause =
        "a part of it comes from a Secret, a placeholder or the chart's own choice, and is never written; change that, or the values in Git";
      throw this.#refusal('SecretValue', secret, cause);
    }
    const draft = new Draft();
    for (const [index, { content, save }] of layers.entries())
      if (!sameJson(content, release.layers[index]?.content)) save?.(draft, content);
    const renderers =
      postRendering?.save && (await new PatchSearch(this.#baseline, postRendering, trial).run(this.#goal.wanted));
    if (renderers && !sameJson(renderers, postRendering.renderers)) postRendering.save?.(draft, renderers);
    if (!renderers && remaining.length > 0)
      throw this.#refusal('NoHelmValue', remaining, whyNoValue(this.#baseline, trial, nearMisses));
    await draft.writeTo(this.#context.folder);
    const conflicts = all.filter(({ path }) => this.#goal.unexplained.some((other) => overlaps(other.path, path)));
    return {
      changed: true,
      fields: this.#names(all),
      values: [...new Set(paths.map((path) => secrecy.scrub(valueName(path))))],
      patched: this.#names(remaining),
      conflicts: this.#names(conflicts),
      documents: draft.documents,
      files: draft.files,
      renders: renders.count,
    };
  }

  #names(changes: readonly FieldChange[]): string[] {
    const { rendered, secrecy } = this.#baseline;
    return changedFields(rendered, applyChanges(rendered, changes)).map((name) => secrecy.scrub(name));
  }

  #refusal(reason: ReleaseRefusal['reason'], changes: readonly FieldChange[], cause: string): ReleaseRefusal {
    const fields = listSome(this.#names(changes), MAX_NAMED);
    return new ReleaseRefusal(
      reason,
      `${fields} of ${nameOf(this.#id)} cannot be written to ${releaseName(this.#ref)}: ${cause}`,
    );
  }
}

/**
 * Writes a person's edit of a rendered object to its release: as values where a render proves them, and else as a patch.
 * It writes all of the edit or nothing. A `ReleaseRefusal` is final, and any other `Problem` may pass.
 */
export async function writeToRelease(
  context: ReleaseContext,
  ref: ReleaseRef,
  given: RenderedEdit,
): Promise<ReleaseWrite> {
  const edit = stateOf(given);
  const { id, before, after } = edit;
  if (changesBetween(before, after).length === 0) return UNCHANGED;
  if (isHook(after)) throw refuseHook(ref, id);
  if (id.group === '' && id.kind === 'Secret') {
    const message = `${nameOf(id)} comes from ${releaseName(ref)}, and a Secret's data is never written to values; change what gives it to the chart`;
    throw new ReleaseRefusal('SecretValue', message);
  }
  const baseline = await findBaseline(context, ref, id);
  if (isHook(baseline.subject.object)) throw refuseHook(ref, id);
  return new ReleaseEdit(context, ref, edit, baseline).write(after.apiVersion !== baseline.rendered.apiVersion);
}
