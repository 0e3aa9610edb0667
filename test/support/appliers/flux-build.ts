import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { parse, stringify } from 'yaml';
import type { BareRepository } from '../git-repository.ts';
import type { Resource } from './controller.ts';
import { render } from './render.ts';

export const OWNER = 'kustomize.toolkit.fluxcd.io';

async function filter(text: string, env: object, program: string, ...args: string[]) {
  const run = promisify(execFile)(program, args, { env: { PATH: process.env.PATH, ...env } });
  run.child.stdin?.end(text);
  return parse((await run).stdout, { version: '1.1' });
}

/** What kustomize-controller applies, with the real kustomize, sops and `flux envsubst`. `read` gets a core object. */
export async function buildKustomization(
  { spec, metadata }: Resource,
  repository: BareRepository,
  commit: string,
  read: (path: string) => Promise<Resource>,
) {
  const variables = {};
  for (const { name } of spec.postBuild?.substituteFrom ?? [])
    Object.assign(variables, (await read(`configmaps/${name}`)).data);
  Object.assign(variables, spec.postBuild?.substitute);

  async function decrypt(object: Resource) {
    if (!spec.decryption) throw new Error('is SOPS encrypted, configuring decryption is required');
    const [key] = Object.values<string>((await read(`secrets/${spec.decryption.secretRef.name}`)).data);
    const env = { SOPS_AGE_KEY: atob(key), SOPS_DISABLE_VERSION_CHECK: '1' };
    return filter(JSON.stringify(object), env, 'sops', 'decrypt', '--ignore-mac', '--filename-override=in.json');
  }

  const built = await render(repository, commit, spec.path ?? '.', true, {
    namespace: spec.targetNamespace,
    namePrefix: spec.namePrefix,
    nameSuffix: spec.nameSuffix,
    components: spec.components,
    ignoreMissingComponents: spec.ignoreMissingComponents,
    patches: spec.patches,
    images: spec.images,
  });
  const objects: Resource[] = [];
  for (const stored of built) {
    const plain = stored.sops ? await decrypt(stored) : stored;
    const text = stringify(plain, { version: '1.1' });
    const isDisabled = plain.metadata.annotations?.[`${OWNER}/substitute`] === 'disabled';
    const substitutes = Object.keys(variables).length > 0 && !isDisabled && text.includes('$');
    const object = substitutes ? await filter(text, variables, 'flux', 'envsubst', '--strict') : plain;
    const owner = { [`${OWNER}/name`]: metadata.name, [`${OWNER}/namespace`]: metadata.namespace };
    object.metadata.labels = { ...object.metadata.labels, ...spec.commonMetadata?.labels, ...owner };
    objects.push(object);
  }
  return objects;
}
