import { describe, expect, it } from 'vitest';
import { withAppliedFields, withApplierShare } from '../../functions/commit/mirror/claims/applier.ts';

describe("an applier's fields", () => {
  const container = (image: string, more = {}) => ({ spec: { containers: [{ name: 'web', image, ...more }] } });
  const ownsImage = { 'f:spec': { 'f:containers': { 'k:{"name":"web"}': { '.': {}, 'f:name': {}, 'f:image': {} } } } };

  it("take their live values, and leave people's fields as they were", () => {
    const live = container('web:2', { args: ['edited'] });
    expect(withAppliedFields(container('web:1', { args: ['old'] }), live, [ownsImage])).toEqual(
      container('web:2', { args: ['old'] }),
    );
  });

  it('include a new list item, found without the key field that cleaning left out', () => {
    const owned = { 'f:ports': { 'k:{"port":443,"protocol":"TCP"}': { '.': {}, 'f:port': {} } } };
    expect(withAppliedFields({ ports: [{ port: 80 }] }, { ports: [{ port: 80 }, { port: 443 }] }, [owned])).toEqual({
      ports: [{ port: 80 }, { port: 443 }],
    });
  });

  it('go when their live value is a default', () => {
    expect(
      withAppliedFields({ spec: { replicas: 3, paused: true } }, { spec: { paused: true } }, [
        { 'f:spec': { 'f:replicas': {} } },
      ]),
    ).toEqual({ spec: { paused: true } });
  });
});

it.each([
  ['taken', { data: { key: 'new' } }, { 'f:data': { 'f:key': {} } }],
  ['removed', {}, {}],
])("leaves a map to people once they have %s the applier's last key of it", (_how, document, theirs) => {
  const managedFields = [
    { manager: 'argocd-controller', fieldsV1: { 'f:data': {} } },
    { manager: 'kubectl-edit', fieldsV1: theirs },
  ];
  const base = { data: { key: 'old' } };
  expect(withApplierShare(base, { content: { document }, metadata: { managedFields } })).toEqual(base);
});
