import { type JsonObject, Problem, textAt } from '#core/data';
import { type ImageRef, isValidImage, type Policies, splitImage } from '#core/images';
import type { Cluster } from '#core/kube';
import { readMetadata } from '#core/kube/metadata';
import { ignoreMissingType } from '#core/remotes';
import { type Selector, selects } from '#core/rules';

const POLICY_TYPE = { group: 'image.toolkit.fluxcd.io', resource: 'imagepolicies', kind: 'ImagePolicy' };
const VERSIONS = ['v1', 'v1beta2', 'v1beta1'];
// The policies must fit one journal item, and also the record's status beside its spec.
const MAX_POLICY_BYTES = 160_000;
const BYTES_PER_POLICY = 40;

export interface PolicyReading {
  readonly policies: Policies;
  /** Those of the skipped ones whose image is no image reference. */
  readonly invalid: readonly string[];
}

function imageOf(policy: JsonObject): ImageRef | undefined {
  const [name, tag = '', digest] = ['name', 'tag', 'digest'].map((part) =>
    textAt(policy, ['status', 'latestRef', part]),
  );
  if (name) return { name, tag, ...(digest && { digest }) };
  const older = textAt(policy, ['status', 'latestImage']);
  return older ? splitImage(older) : undefined;
}

async function readVersion(
  cluster: Cluster,
  version: string,
  namespace: string,
  selector: Selector,
): Promise<PolicyReading> {
  const images = new Map<string, ImageRef>();
  const skipped: string[] = [];
  const invalid: string[] = [];
  let bytes = 0;
  for await (const { items } of cluster.list({ ...POLICY_TYPE, version }, { namespace })) {
    for (const item of items.filter((policy) => selects(selector, readMetadata(policy).labels))) {
      const name = textAt(item, ['metadata', 'name']) ?? '';
      const image = imageOf(item);
      const usable = image && isValidImage(image);
      if (usable) images.set(name, image);
      else skipped.push(name);
      if (image && !usable) invalid.push(name);
      bytes += BYTES_PER_POLICY + name.length + (usable ? Object.values(image).join('').length : 0);
    }
    if (bytes > MAX_POLICY_BYTES) {
      throw new Problem(
        'LimitExceeded',
        `The policies' names and images are over ${MAX_POLICY_BYTES} bytes; share them among automations with spec.policySelector`,
      );
    }
  }
  return { policies: { namespace, images: Object.fromEntries(images), skipped }, invalid };
}

/** Reads a namespace's policies at the newest version that the cluster serves. Throws a `Problem`. */
export async function readPolicies(
  cluster: Cluster,
  namespace: string,
  selector: Selector = [],
): Promise<PolicyReading> {
  for (const version of VERSIONS) {
    const reading = await readVersion(cluster, version, namespace, selector).catch(ignoreMissingType);
    if (reading) return reading;
  }
  throw new Problem(
    'TypeNotFound',
    `The cluster does not serve ${POLICY_TYPE.resource}.${POLICY_TYPE.group}; install Flux's image-reflector-controller`,
  );
}
