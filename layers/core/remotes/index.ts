export * from './record-services.ts';
export * from './remotes.ts';
export * from './secret-store.ts';
export * from './served-types.ts';
