export { type Credential, findCredentials } from './find-credentials.ts';
