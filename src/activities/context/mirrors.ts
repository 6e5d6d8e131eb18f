import { cancellationSignal } from '@temporalio/activity';
import { refusal } from '../../model/cluster/guards';
import { messageOf } from '../../model/common/errors';
import { kubernetesVersion, seriesOf } from '../../model/common/versions';
import type { Probe } from '../../model/preflight/releases';
import type { ClusterSpec } from '../../model/spec/cluster-spec';
import type { ClusterContext } from './cluster';

const TIMEOUT_MS = 10_000;

/** The mirror URLs as the worker reaches them, which can differ from the URLs that hosts download from. */
export function mirrorsOf({
  record: { spec },
  services: { mirrorsUrl },
}: ClusterContext): ClusterSpec['mirrors'] {
  if (mirrorsUrl === undefined) return spec.mirrors;
  const moved = Object.keys(spec.mirrors).map((name) => [name, `${mirrorsUrl}/${name}`]);
  return Object.fromEntries(moved) as ClusterSpec['mirrors'];
}

function ask(url: string, options: RequestInit = {}): Promise<Response> {
  return fetch(url, {
    ...options,
    signal: AbortSignal.any([cancellationSignal(), AbortSignal.timeout(TIMEOUT_MS)]),
  });
}

export function probe(urls: string[], headers?: Record<string, string>): Promise<Probe[]> {
  return Promise.all(
    [...new Set(urls)].map((url) =>
      ask(url, { method: 'HEAD', headers }).then(
        ({ status }) => ({ url, status }),
        () => ({ url }),
      ),
    ),
  );
}

export function stableUrl(cluster: ClusterContext, series: string): string {
  return `${mirrorsOf(cluster).kubernetes}/stable-${series}.txt`;
}

/** Looks up the newest patch of a minor on the mirror, such as `1.34.3` for `1.34`. */
export async function newestPatch(cluster: ClusterContext, series: string): Promise<string> {
  const url = stableUrl(cluster, series);
  try {
    const response = await ask(url);
    if (!response.ok) throw new Error(`status ${response.status}`);
    const { data: version } = kubernetesVersion.safeParse(await response.text());
    if (version === undefined || seriesOf(version) !== series) throw new Error('it names no such patch');
    return version;
  } catch (error) {
    throw refusal(
      cluster.record,
      `the newest patch of ${series} cannot be read from ${url} (${messageOf(error)}). Name an exact version: the target with --to, one on the way with --via.`,
    );
  }
}
