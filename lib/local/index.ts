export { AwsError } from './services/service.ts';
export { type LocalCloud, type LocalCloudOptions, startLocalCloud } from './start.ts';
