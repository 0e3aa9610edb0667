export { changedFields } from './changed-fields.ts';
export { type CleanedObject, type CleanOptions, cleanObject } from './clean-object.ts';
export { type FieldPattern, parseFieldPattern } from './field-pattern.ts';
export { listKeyOf } from './list-key.ts';
export { patchMergeKeyOf } from './patch-merge-key.ts';
export { escapeDollars, type Substitution } from './placeholders.ts';
export { type Revision, type RevisionRequest, reviseDocument } from './revise-document.ts';
export { type Tracker, trackedBy } from './tracked-by.ts';
