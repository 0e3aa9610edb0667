export * from './contract.ts';
export * from './inert-text.ts';
export * from './open-host.ts';
