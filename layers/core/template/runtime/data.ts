/** What a template is given. A whole number is an `int`, and a plain object is a `map[string]any`. */
export type TemplateData =
  | undefined
  | null
  | boolean
  | number
  | bigint
  | string
  | GoStruct
  | GoMap
  | readonly TemplateData[]
  | { readonly [key: string]: TemplateData };

export interface StructOptions {
  /** The result of `String()`, and so how the struct prints. Without it, the fields print in braces. */
  readonly text?: string;
  /** Methods without arguments. Each runs at most once in a render. */
  readonly methods?: Readonly<Record<string, () => TemplateData>>;
  /** Names of fields that are embedded structs, whose own fields and methods can be reached directly. */
  readonly embedded?: readonly string[];
}

/** A Go struct: naming a field that it lacks is an error. The order of `fields` decides how it prints and sorts. */
export class GoStruct {
  readonly type: string;
  readonly fields: Readonly<Record<string, TemplateData>>;
  readonly options: StructOptions;

  constructor(type: string, fields: Readonly<Record<string, TemplateData>>, options: StructOptions = {}) {
    this.type = type;
    this.fields = fields;
    this.options = options;
  }
}

/** A Go map with keys of one type, structs included. It is ranged in key order, whatever order it is given in. */
export class GoMap {
  readonly entries: readonly (readonly [TemplateData, TemplateData])[];
  /** What `index` gives for a missing key: `''` for a `map[string]string`. */
  readonly zero: TemplateData;

  constructor(entries: Iterable<readonly [TemplateData, TemplateData]>, zero: TemplateData = null) {
    this.entries = [...entries];
    this.zero = zero;
  }
}
