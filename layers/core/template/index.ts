import { Execution } from './execute.ts';
import { parse } from './parse.ts';
import type { TemplateData } from './runtime/data.ts';
import { Budget, TEMPLATE_LIMITS } from './runtime/limits.ts';
import { toValue } from './runtime/values.ts';

export * from './runtime/data.ts';
export { TemplateError } from './runtime/errors.ts';

export interface Template {
  /** Throws `TemplateError`. `steps` sets another limit on work, for a template that is rendered many times. */
  render(data: TemplateData, options?: { readonly steps?: number }): string;
}

/** Parses a Go text/template that may use Sprig's common functions. Throws `TemplateError`. */
export function parseTemplate(text: string): Template {
  const tree = parse(text);
  return {
    render: (data, { steps = TEMPLATE_LIMITS.steps } = {}) => new Execution(tree, new Budget(steps)).run(toValue(data)),
  };
}
