export { Backflow, type BackflowProps } from './backflow.ts';
export { BackflowStack, type BackflowStackProps } from './backflow-stack.ts';
export { EksAuditForwarder, type EksAuditForwarderProps } from './eks-audit-forwarder.ts';
export type { CustomDomain } from './http-api.ts';
export type { AlarmName } from './monitoring/alarms.ts';
export type { Monitoring } from './monitoring/monitoring.ts';
export type { BackflowOptions, EksLogSubscription, FunctionName, QueueName, StackOptions } from './props.ts';
export type { NetworkProps } from './service-function.ts';
