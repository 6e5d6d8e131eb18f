import { MASTER_POOL, roleOf } from './names';
import type { Template } from './pools';
import { kubernetesOf, poolRecord, withTemplates } from './record';
import type { Amendment, ClusterRecord } from './record';
import type { Image } from './spec';

function retargeted(record: ClusterRecord, pool: string, version: string, image: Image): Template {
  return {
    ...poolRecord(record, pool).template,
    image,
    kubernetes: { ...kubernetesOf(record, pool), version },
  };
}

/** Only the masters at first: until they are done, a new agent must not be newer than any of them. */
export function mastersRetargeted(record: ClusterRecord, version: string, image: Image): Amendment {
  return { pools: withTemplates(record, { [MASTER_POOL]: retargeted(record, MASTER_POOL, version, image) }) };
}

export function agentsRetargeted(record: ClusterRecord): Amendment {
  const { spec } = record;
  const { version } = kubernetesOf(record);
  const { image } = poolRecord(record, MASTER_POOL).template;
  const agents = Object.keys(record.pools).filter((pool) => roleOf(pool) === 'agent');
  return {
    spec: { ...spec, kubernetes: { ...spec.kubernetes, version } },
    pools: withTemplates(
      record,
      Object.fromEntries(agents.map((pool) => [pool, retargeted(record, pool, version, image)])),
    ),
  };
}

/** Takes back a target that no API server has run. Once one has, there is no way back. */
export function mastersTakenBack(record: ClusterRecord): Amendment | undefined {
  const { reachedVersion } = record;
  if (reachedVersion === undefined || reachedVersion === kubernetesOf(record).version) return undefined;
  const { zones, template, previousTemplate = template } = poolRecord(record, MASTER_POOL);
  const restored = retargeted(record, MASTER_POOL, reachedVersion, previousTemplate.image);
  return { pools: { ...record.pools, [MASTER_POOL]: { zones, template: restored } } };
}
