import { type FieldPath, itemsAt, type JsonObject, keysOf, textAt, valueAt } from '#core/data';
import { ownedSteps, ownersOf } from './managed-fields.ts';
import type { ManagerActors } from './managers.ts';
import { kindNameOf, words } from './values.ts';

const CA_INJECTION = new Set(
  words(`cert-manager.io/inject-ca-from cert-manager.io/inject-ca-from-secret cert-manager.io/inject-apiserver-ca
    service.beta.openshift.io/inject-cabundle`),
);

/** The maps of an object that can have a `caBundle`. */
function clientConfigs(object: JsonObject): FieldPath[] {
  const kind = kindNameOf(object);
  if (kind === 'APIService.apiregistration.k8s.io') return [['spec']];
  if (kind === 'CustomResourceDefinition.apiextensions.k8s.io')
    return [['spec', 'conversion', 'webhook', 'clientConfig']];
  const hooks = kind.endsWith('WebhookConfiguration.admissionregistration.k8s.io') ? itemsAt(object, ['webhooks']) : [];
  return hooks.map((_, index) => ['webhooks', index, 'clientConfig']);
}

/** A bundle is injected if an annotation asks for that, or if whoever set it did not also set the address. */
function isInjectedBundle(object: JsonObject, config: FieldPath, actors: ManagerActors): boolean {
  const owners = (field: string): string[] =>
    ownersOf(object, [...ownedSteps(object, config), field]).map(({ name }) => name);
  const setters = owners('caBundle');
  const authors = ['service', 'url'].flatMap(owners);
  const isInjector = (name: string): boolean =>
    !authors.includes(name) && !name.startsWith('kubectl') && actors[name] !== 'Person';
  const asked = keysOf(valueAt(object, ['metadata', 'annotations'])).some((key) => CA_INJECTION.has(key));
  return asked || (authors.length > 0 && setters.length > 0 && setters.every(isInjector));
}

/** The bundles of a live object that an injector looks after. */
export function injectedBundles(live: JsonObject, actors: ManagerActors = {}): FieldPath[] {
  return clientConfigs(live)
    .filter((config) => isInjectedBundle(live, config, actors))
    .map((config) => [...config, 'caBundle']);
}

/** The bundles in a person's document that hold no certificate, such as `Cg==`, and so wait for an injected one. */
export function placeholderBundles(document: JsonObject): FieldPath[] {
  return clientConfigs(document)
    .map((config) => [...config, 'caBundle'])
    .filter((path) => !Buffer.from(textAt(document, path) ?? '', 'base64').includes('-----BEGIN'));
}
