export * from './build-status.ts';
export * from './holder.ts';
export * from './links.ts';
export * from './reconcile-record.ts';
export * from './reconciler.ts';
export * from './removal.ts';
