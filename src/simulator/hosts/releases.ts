/** The newest patch that the simulated mirror holds, for each minor of Kubernetes 1. */
const NEWEST_PATCH: Record<string, number> = { 31: 14, 32: 11, 33: 7, 34: 3 };

/** The Kubernetes version in a download's address, if there is such a release. */
export function releaseAt(url: string): string | undefined {
  const [, minor = '', patch = ''] = /\/v1\.(\d+)\.(\d+)\/bin\//.exec(url) ?? [];
  return Number(patch) <= (NEWEST_PATCH[minor] ?? -1) ? `1.${minor}.${patch}` : undefined;
}
