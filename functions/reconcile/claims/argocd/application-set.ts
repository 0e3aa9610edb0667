import type * as z from 'zod';
import { KubeError, type ListedType } from '#core/kube';
import { SWITCH_PATHS } from '#core/manifest/applier';
import { ignoreMissingType } from '#core/remotes';
import type { Applier } from '../applier/applier.ts';
import { applicationSetSchema } from './resources.ts';

const APPLICATION_SET: ListedType = {
  group: 'argoproj.io',
  version: 'v1alpha1',
  resource: 'applicationsets',
  kind: 'ApplicationSet',
};

interface Generator {
  readonly name: string;
  readonly spec?: z.infer<typeof applicationSetSchema>['spec'];
}

async function readGenerator({ cluster, metadata }: Applier): Promise<Generator | undefined> {
  const owner = metadata.ownerReferences.find(({ kind }) => kind === APPLICATION_SET.kind);
  if (!owner) return undefined;
  const name = `ApplicationSet ${owner.name}`;
  try {
    const object = await cluster.get(APPLICATION_SET, metadata.namespace, owner.name).catch(ignoreMissingType);
    return { name, spec: applicationSetSchema.safeParse(object).data?.spec };
  } catch (error) {
    if (error instanceof KubeError && error.reason === 'Forbidden')
      return { name: `${name}, which Backflow may not read` };
    throw error;
  }
}

/** An `ApplicationSet` rewrites its applications' specs, except for the fields that it is told to ignore. */
export async function generatorOf(applier: Applier): Promise<string | undefined> {
  const { name, spec } = (await readGenerator(applier)) ?? {};
  const ignored = (spec?.ignoreApplicationDifferences ?? [])
    .filter((rule) => !rule.name || rule.name === applier.metadata.name)
    .flatMap((rule) => [
      ...rule.jsonPointers,
      ...rule.jqPathExpressions.map((path) => path.trim().replaceAll('.', '/')),
    ]);
  return ignored.some((pointer) => `/${SWITCH_PATHS.ArgoCD.join('/')}/`.startsWith(`${pointer}/`)) ? undefined : name;
}

/** A rolling sync turns automated sync off, and starts each sync itself. */
export async function syncedBy(applier: Applier): Promise<string | undefined> {
  const { name, spec } = (await readGenerator(applier)) ?? {};
  return spec?.strategy?.type === 'RollingSync'
    ? `the RollingSync of ${name}; take the application out of that set, or use the strategy AllAtOnce`
    : undefined;
}
