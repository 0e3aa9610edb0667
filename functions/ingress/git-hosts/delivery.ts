/** A webhook request from a Git host. */
export interface Delivery {
  /** By lower-case name. */
  readonly headers: Readonly<Record<string, string>>;
  /** The bytes as they arrived. */
  readonly body: Buffer;
}

/** The JSON of a delivery: a form's field `payload`, or the body. Plain `curl -d` calls JSON a form, so the body decides. */
export function payloadOf({ body }: Delivery): string {
  const text = body.toString();
  return text.startsWith('payload=') ? (new URLSearchParams(text).get('payload') ?? '') : text;
}
