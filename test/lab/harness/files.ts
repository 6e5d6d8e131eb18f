import fs from 'node:fs/promises';

export function exists(file: string): Promise<boolean> {
  return fs.access(file).then(
    () => true,
    () => false,
  );
}

/** For `catch`: gives `fallback` when the file, or the process behind it, is not there. */
export function ifGone<T>(fallback: T): (error: NodeJS.ErrnoException) => T {
  return (error) => {
    if (['ENOENT', 'ENOTDIR', 'ESRCH', 'ENODEV'].includes(error.code ?? '')) return fallback;
    throw error;
  };
}
