export * from './runtime/data.ts';
export { TemplateError } from './runtime/errors.ts';
export * from './template.ts';
