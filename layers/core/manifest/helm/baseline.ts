import { type JsonObject, Problem, textAt } from '#core/data';
import { changesBetween, identityOf } from '#core/manifest/kustomize';
import type { RenderedObject } from '#core/manifest/render';
import type { DocumentId } from '#core/paths';
import { mergeLayers } from './merge-layers.ts';
import { Noise } from './noise.ts';
import { type Output, slotOf } from './output.ts';
import type { Release } from './release.ts';
import type { Renders } from './renders.ts';
import { disguised, hiddenInputs, Secrecy } from './secrecy.ts';

/** What a release gives as Git has it, and what is known about one of its objects. */
export interface Baseline {
  readonly release: Release;
  readonly renders: Renders;
  readonly objects: readonly RenderedObject[];
  readonly subject: RenderedObject;
  readonly slot: string;
  /** What the chart gives, and what is applied after the post-renderers. */
  readonly raw: Output;
  readonly output: Output;
  readonly rendered: JsonObject;
  readonly noise: Noise;
  readonly secrecy: Secrecy;
}

/** Renders twice, to see what varies, and once more with hidden inputs disguised. Nothing if the object is not there. */
export async function baselineOf(release: Release, renders: Renders, id: DocumentId): Promise<Baseline | undefined> {
  const { layers, options, postRendering } = release;
  const values = mergeLayers(layers);
  const inputs = hiddenInputs(layers);
  const [first, again, other] = await renders.helm([
    values,
    values,
    ...(inputs.length > 0 ? [mergeLayers(layers, disguised)] : []),
  ]);
  if (!first || 'issue' in first) {
    const lacksSecret = layers.some(({ secret }) => secret === 'unreadable');
    const hint = lacksSecret
      ? ". A Secret in valuesFrom is missing or cannot be read; let the KubeProvider's credential get it"
      : '';
    throw new Problem('RenderFailed', `${first?.issue.message}${hint}`);
  }
  const isSubject = ({ object }: RenderedObject): boolean => {
    const { group, kind, name, namespace } = identityOf(object) ?? {};
    const isThere = !id.namespace || (namespace || options.namespace) === id.namespace;
    return group === id.group && kind === id.kind && name === id.name && isThere;
  };
  const subject = first.objects.findLast(isSubject);
  if (!subject) return undefined;
  const slot = slotOf({ ...id, namespace: textAt(subject.object, ['metadata', 'namespace']) ?? '' }, options.namespace);
  const raw = renders.outputOf(first) ?? new Map<string, JsonObject>();
  const output = await renders.postRender(raw, postRendering?.renderers ?? []);
  if (!output)
    throw new Problem('RenderFailed', "kustomize cannot run the release's postRenderers; correct them in Git");

  const noise = new Noise();
  noise.learn(raw, renders.outputOf(again) ?? raw);
  const open = layers.filter(({ secret }) => !secret).map(({ content }) => content);
  const secrecy = new Secrecy(inputs, [
    id.namespace,
    id.name,
    renders.chart.values,
    ...open,
    ...(postRendering?.renderers ?? []),
  ]);
  secrecy.hideFields(changesBetween(subject.object, renders.outputOf(other)?.get(slot) ?? subject.object));
  const rendered = output.get(slot) ?? subject.object;
  return { release, renders, objects: first.objects, subject, slot, raw, output, rendered, noise, secrecy };
}
