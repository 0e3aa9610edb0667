import { sameJson } from '#core/data';
import { KIND_NAMES, type RecordRef, recordKey, specHash } from '#core/records';
import { label } from './arguments.ts';
import type { Installation } from './installation.ts';
import type { RecordFile } from './record-file.ts';
import { usersOf, writeSecret } from './secrets.ts';
import { requestReconcile } from './wait.ts';

/** Sorts each kind after the kinds that it refers to. */
export function byKind(a: { readonly ref: RecordRef }, b: { readonly ref: RecordRef }): number {
  return KIND_NAMES.indexOf(a.ref.kind) - KIND_NAMES.indexOf(b.ref.kind);
}

/** Stores secrets, then records, and reports each as kubectl does. */
export async function applyFile(
  installation: Installation,
  file: RecordFile,
  report: (line: string) => void,
): Promise<void> {
  const { records } = installation;
  const usingChangedSecrets = new Map<string, RecordRef>();
  for (const secret of file.secrets) {
    const { namespace, name } = secret;
    const result = await writeSecret(installation, secret);
    const users = result === 'unchanged' ? [] : await usersOf(installation, namespace, name);
    for (const ref of users) usingChangedSecrets.set(recordKey(ref), ref);
    report(`secret/${name} ${result}`);
  }
  for (const { ref, spec, metadata } of file.records.toSorted(byKind)) {
    const before = await records.get(ref);
    if (before && specHash(before.spec) === specHash(spec) && sameJson(before.metadata ?? {}, metadata)) {
      report(`${label(ref)} unchanged`);
    } else {
      await records.store(ref, spec, metadata);
      report(`${label(ref)} ${before ? 'configured' : 'created'}`);
    }
  }
  for (const ref of usingChangedSecrets.values()) await requestReconcile(installation, ref);
}
