import * as z from 'zod';

export const SELECTOR_OPERATORS = ['In', 'NotIn', 'Exists', 'DoesNotExist'] as const;

/** Requirements that must all hold. An empty selector selects everything. */
export const selectorSchema = z.array(
  z.object({ key: z.string(), operator: z.enum(SELECTOR_OPERATORS), values: z.array(z.string()) }),
);
export type Selector = z.infer<typeof selectorSchema>;

export type Labels = Readonly<Record<string, string>>;

export function selects(selector: Selector, labels: Labels): boolean {
  return selector.every(({ key, operator, values }) => {
    const value = Object.hasOwn(labels, key) ? labels[key] : undefined;
    if (operator === 'Exists') return value !== undefined;
    if (operator === 'DoesNotExist') return value === undefined;
    const listed = value !== undefined && values.includes(value);
    return operator === 'In' ? listed : !listed;
  });
}

const KEY = '([\\w./-]+)';
const SET = new RegExp(`^${KEY}\\s+(in|notin)\\s*\\(([\\w.,\\s-]*)\\)$`);
const EQUALITY = new RegExp(`^${KEY}\\s*(!=|==?)\\s*([\\w.-]*)$`);
const PRESENCE = new RegExp(`^(!?)\\s*${KEY}$`);

function parseRequirement(text: string): Selector[number] | undefined {
  const [, key, relation, operands] = SET.exec(text) ?? EQUALITY.exec(text) ?? [];
  if (key && operands !== undefined) {
    const values = operands.split(',').map((value) => value.trim());
    return { key, operator: relation === 'notin' || relation === '!=' ? 'NotIn' : 'In', values };
  }
  const [, not, name] = PRESENCE.exec(text) ?? [];
  return name ? { key: name, operator: not ? 'DoesNotExist' : 'Exists', values: [] } : undefined;
}

/** Reads kubectl's `-l` syntax; `undefined` if it is malformed. */
export function parseSelector(text: string): Selector | undefined {
  if (text.trim() === '') return [];
  const requirements = text.split(/,(?![^(]*\))/).map((part) => parseRequirement(part.trim()));
  return requirements.every((requirement) => requirement !== undefined) ? requirements : undefined;
}
