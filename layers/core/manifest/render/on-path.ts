import { accessSync, constants } from 'node:fs';
import { delimiter, resolve } from 'node:path';

/** The absolute path of a program on `PATH`. */
export function findOnPath(program: string): string | undefined {
  const candidates = (process.env.PATH ?? '').split(delimiter).map((folder) => resolve(folder, program));
  return candidates.find((file) => {
    try {
      accessSync(file, constants.X_OK);
      return true;
    } catch {
      return false;
    }
  });
}
