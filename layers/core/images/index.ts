export * from './admit-automation.ts';
export * from './image-ref.ts';
export * from './push-destinations.ts';
export * from './run-state.ts';
