import isEqual from 'lodash/isEqual';
import pick from 'lodash/pick';
import { MASTER_POOL } from '../common/names';
import { poolsOf, withEachPool } from '../spec/cluster-spec';
import type { ClusterSpec, KubernetesSpec, Pool } from '../spec/cluster-spec';
import { hostConfigurationOf, ownPart, sharedPart } from '../spec/host-layers';
import type { HostConfiguration } from '../spec/host-schema';
import { hasInventory } from '../spec/inventory';
import { imageOf, withImage, withMachinesAsBuilt } from '../spec/provider-section';
import { ETCD_DISK_GB } from '../spec/schema';
import { poolRecord } from './record';
import type { ClusterRecord } from './record';
import type { InstalledKubernetes } from './template';

// A record's spec is what was last asked for, and its templates are what nodes are built from. These read a spec back
// from the templates.

/** A template's Kubernetes as the spec would have it, with only the components that the spec pins. */
export function asSpecified({ spec }: ClusterRecord, kubernetes: InstalledKubernetes): KubernetesSpec {
  const pinned = Object.keys(spec.kubernetes?.components ?? {});
  return { ...kubernetes, components: pick(kubernetes.components, pinned) };
}

/** The spec with the templates' `hostConfiguration`, which differs from its own after an unfinished apply. */
export function withHostsAsBuilt(record: ClusterRecord): ClusterSpec {
  const { spec } = record;
  const builtOn = (pool: string): HostConfiguration | undefined =>
    poolRecord(record, pool).template.hostConfiguration;
  const pools = poolsOf(spec).filter(({ role }) => role !== 'gateway');
  const isAsSpecified = ({ name, hostConfiguration }: Pool): boolean =>
    isEqual(builtOn(name), hostConfigurationOf(spec.hostConfiguration, hostConfiguration));
  if (pools.every(isAsSpecified)) return spec;
  const shared = sharedPart(pools.map(({ name }) => builtOn(name) ?? {}));
  return withEachPool({ ...spec, hostConfiguration: shared }, ({ name, role }) =>
    role === 'gateway' ? {} : { hostConfiguration: ownPart(builtOn(name), shared) },
  );
}

/** The spec that describes the cluster as it is, so that applying it changes nothing. */
export function currentSpec(record: ClusterRecord): ClusterSpec {
  const { kubernetes, script, settings, image, options, identity, etcdDiskGb } = poolRecord(
    record,
    MASTER_POOL,
  ).template;
  const { masters, ...rest } = withMachinesAsBuilt(withHostsAsBuilt(record), options, identity === 'lacking');
  const isDiskAsSpecified = (masters.etcdDiskGb ?? ETCD_DISK_GB) === (etcdDiskGb ?? ETCD_DISK_GB);
  const spec = { ...rest, masters: isDiskAsSpecified ? masters : { ...masters, etcdDiskGb } };
  const version = kubernetes && (record.reachedVersion ?? kubernetes.version);
  const scripts = (script ?? spec.scripts) && { ...spec.scripts, configure: script };
  const whole = {
    ...withImage(spec, imageOf(spec).version === 'latest' ? { ...image, version: 'latest' } : image),
    ...(kubernetes && version
      ? { kubernetes: { ...asSpecified(record, kubernetes), version } }
      : { scripts: scripts || undefined, settings }),
  };
  return withEachPool(whole, ({ name, role }) => {
    const { size, sizing = size, diskGb, spot, kubernetes: own } = poolRecord(record, name).template;
    const isBehind = role === 'agent' && own?.version !== version;
    const machine = hasInventory(spec) ? {} : { size: sizing, diskGb, spot };
    return { ...machine, version: isBehind ? own?.version : undefined };
  });
}
