import type { RenderedObject } from '#core/manifest/render';
import type { Chart } from './contract.ts';

const LOOKUP = /\{\{[^{}]*\blookup\b/;
const CLOCK = /\{\{[^{}]*\bnow\b/;

function templatesOf({ files }: Chart): string[] {
  return [...files].flatMap(([path, content]) => (/(^|\/)templates\//.test(path) ? content.toString() : []));
}

/** The subcharts that a template is in, outermost first. Their values are under these names. */
export function scopeOf(template: string): string[] {
  return [...template.matchAll(/\/charts\/([^/]+)/g)].map(([, name = '']) => name);
}

/** The text of the template that gives an object, with the named templates that it includes. */
export function sourceOf(chart: Chart, { template }: RenderedObject): string {
  const named = new Map<string, string>();
  for (const text of templatesOf(chart)) {
    const [, ...parts] = text.split(/\{\{-?\s*define\s+"([^"]*)"/);
    for (let at = 0; at < parts.length; at += 2) named.set(parts[at] ?? '', parts[at + 1] ?? '');
  }
  // A subchart with an alias has its files under its own name.
  const own = chart.files.get(template.slice(template.indexOf('/') + 1));
  const ending = template.slice(template.lastIndexOf('/templates/'));
  const alike = [...chart.files].flatMap(([path, content]) => (path.endsWith(ending) ? [content] : []));
  const texts = new Set((own ? [own] : alike).map(String));
  for (const text of texts) {
    for (const [, name = ''] of text.matchAll(/\b(?:include|template)\s+"([^"]*)"/g)) texts.add(named.get(name) ?? '');
  }
  return [...texts].join('\n');
}

/** Whether any of a chart's templates asks the cluster. */
export const mayLookUp = (chart: Chart): boolean => templatesOf(chart).some((text) => LOOKUP.test(text));
export const looksUpFor = (chart: Chart, object: RenderedObject): boolean => LOOKUP.test(sourceOf(chart, object));
export const readsClock = (chart: Chart): boolean => templatesOf(chart).some((text) => CLOCK.test(text));
