import { localRenderer } from '#core/manifest/render';
import { TargetView, type TargetViewSources } from '#core/mirror';
import { compileRule, parseSpec } from '#core/records';

const NAME = { namespace: 'shop', name: 'live' };

interface ViewOptions extends Partial<Omit<TargetViewSources, 'spec' | 'rules'>> {
  target?: object;
  rules?: object[];
}

/** The view of a target `shop/live` with the folder `live`, from specs as people write them. */
export function viewOf({ target, rules = [{ resources: ['*'] }], ...sources }: ViewOptions = {}) {
  const references = { gitBranchRef: { name: 'main' }, kubeProviderRef: { name: 'prod' } };
  const rule = { ...NAME, kind: 'WatchRule' } as const;
  return new TargetView({
    spec: parseSpec({ ...NAME, kind: 'GitTarget' }, { ...references, path: 'live', ...target }),
    rules: parseSpec(rule, { targetRef: { name: 'live' }, rules }).rules.map((entry) => compileRule(rule, entry)),
    sensitiveTypes: [],
    isGranted: () => true,
    renderer: localRenderer(),
    ...sources,
  });
}
