import { apiGroupOf, isJsonObject, type Json, type JsonObject, textAt, valueAt } from '#core/data';
import { MAX_NAME_LENGTH } from './audit-event.ts';

/** What a response says about an object, in whatever form it was logged. */
export interface Identity {
  readonly name?: string;
  readonly namespace?: string;
  readonly uid?: string;
  readonly resourceVersion?: string;
  readonly deleting: boolean;
}

// A custom resource may have the kind Status or Table too, so the group decides.
export function isStatus(response: JsonObject): boolean {
  return response.kind === 'Status' && !apiGroupOf(textAt(response, ['apiVersion']) ?? '');
}

/** Whether a response is the object itself, and not a status or another view of it. */
export function isObjectIn(group: string, response: JsonObject): boolean {
  const { apiVersion, kind } = response;
  return (
    typeof kind === 'string' &&
    typeof apiVersion === 'string' &&
    apiGroupOf(apiVersion) === group &&
    !isStatus(response)
  );
}

function isTable(response: JsonObject): boolean {
  return (
    response.kind === 'Table' && apiGroupOf(textAt(response, ['apiVersion']) ?? 'meta.k8s.io/v1') === 'meta.k8s.io'
  );
}

function identityIn(fields: Json | undefined): Identity {
  const read = (key: string): string | undefined => {
    const text = textAt(fields, [key]);
    return text && text.length <= MAX_NAME_LENGTH && !/\p{Cs}/u.test(text) ? text : undefined;
  };
  return {
    name: read('name'),
    namespace: read('namespace'),
    uid: read('uid'),
    resourceVersion: read('resourceVersion'),
    deleting: read('deletionTimestamp') !== undefined,
  };
}

/** Reads an object, its `PartialObjectMetadata`, a `Table` of one row or a `Status`. */
export function identityOf(response: JsonObject | undefined): Identity {
  if (response && isStatus(response)) return identityIn(response.details);
  const row = response && isTable(response) ? valueAt(response, ['rows', 0, 'object', 'metadata']) : undefined;
  return identityIn(row ?? response?.metadata);
}

/** The objects in the response to a `deletecollection`, or undefined if it does not list them. */
export function listedIdentities(response: JsonObject | undefined): Identity[] | undefined {
  if (!response) return undefined;
  const table = isTable(response);
  const entries = table ? response.rows : response.items;
  if (entries === null) return [];
  if (!Array.isArray(entries) || !entries.every(isJsonObject)) return undefined;
  return entries.map((entry) => identityIn(table ? valueAt(entry, ['object', 'metadata']) : entry.metadata));
}
