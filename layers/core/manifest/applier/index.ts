export * from './hold-marks.ts';
export * from './ownership.ts';
export * from './transformed-fields.ts';
