import type { ClusterFacts, Facts } from './facts';

const MAX_KUBELET_LAG = 3;

export function minorOf(version = ''): number {
  return Number(/1\.(\d+)\.\d+$/.exec(version)?.[1]);
}

/**
 * Rule 4: Kubernetes' version skew policy. Also updates `highest`, the newest minor that each cluster has run, and
 * `seen`, the minor at which each API server has last started.
 * @see https://kubernetes.io/releases/version-skew-policy/
 */
export function skewObjections(
  facts: Facts,
  cluster: ClusterFacts,
  highest: Map<string, number>,
  seen: Map<string, number>,
): string[] {
  const hosts = facts.vms.flatMap(({ running, host }) =>
    running && host?.setup?.cluster === cluster.id ? [host] : [],
  );
  const servers = hosts.flatMap(({ computerName: name, setup }) =>
    setup?.controlPlane &&
    !setup.controlPlane.stopped &&
    !setup.controlPlane.crash &&
    cluster.members.some(({ id, voting }) => voting && id === setup.member)
      ? [{ name, minor: minorOf(setup.controlPlane.version) }]
      : [],
  );
  const newest = Math.max(highest.get(cluster.id) ?? 0, ...servers.map(({ minor }) => minor));
  highest.set(cluster.id, newest);

  const objections: string[] = [];
  for (const { name, minor } of servers) {
    if (seen.get(name) !== minor && minor < newest)
      objections.push(`the API server of ${name} began at 1.${minor}, after 1.${newest} had run`);
    if (minor < newest - 1)
      objections.push(`the API server of ${name} is at 1.${minor}, and another at 1.${newest}`);
    if (minorOf(cluster.proxyImage) > minor)
      objections.push(`${cluster.proxyImage} is newer than the API server of ${name}`);
    seen.set(name, minor);
    // A master's kubelet reaches only its own API server.
    for (const { computerName, programs, setup } of hosts) {
      const lag = minor - minorOf(programs?.kubelet);
      if (
        setup?.kubelet &&
        (!setup.controlPlane || computerName === name) &&
        (lag < 0 || lag > MAX_KUBELET_LAG)
      )
        objections.push(
          `the kubelet of ${computerName} is at ${programs?.kubelet}, and the API server of ${name} at 1.${minor}`,
        );
    }
  }
  return objections;
}
