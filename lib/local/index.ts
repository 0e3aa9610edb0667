export type { Interceptor, PolicyViolation, SdkCall } from './aws-endpoint.ts';
export type { BusEvent } from './services/event-bridge.ts';
export { AwsError } from './services/service.ts';
export type { MessageInterceptor, SentMessage } from './services/sqs.ts';
export { type LocalCloud, type LocalCloudOptions, startLocalCloud } from './start.ts';
