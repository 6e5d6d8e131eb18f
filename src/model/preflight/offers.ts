import type { ResourceSku } from '@azure/arm-compute';
import { messageOf } from '../errors';
import { newestImage, zonesFor } from '../offers';
import { poolNamed } from '../pools';
import type { Template } from '../pools';
import { poolRecord } from '../record';
import type { ClusterRecord } from '../record';
import type { ClusterSpec } from '../spec';
import { failed, passed, refused, warning, worstOf } from './checks';
import type { Finding } from './checks';

export function sizesOffered(record: ClusterRecord, pools: string[], skus: ResourceSku[]): Finding {
  const remedy = "Ask Azure for access to that size there, or apply a spec that narrows the pool's zones.";
  return worstOf(
    pools.flatMap((name) => {
      const pool = { ...poolRecord(record, name).template, name };
      try {
        const offered = zonesFor(record.spec, { ...pool, zones: poolNamed(record.spec, name).zones }, skus);
        const lost = poolRecord(record, name).zones.filter((zone) => !offered.includes(zone));
        return lost.length > 0
          ? failed(
              `Size ${pool.size} of pool ${name} is no longer offered in zone ${lost.join(', ')}.`,
              remedy,
            )
          : [];
      } catch (error) {
        return failed(messageOf(error), remedy);
      }
    }),
    passed("Each pool's size is offered in all of its zones."),
  );
}

/** `insisted` is for an operation whose very point may be these images. */
export function imagesOffered(
  { azure }: ClusterSpec,
  templates: Template[],
  offered: string[],
  insisted: boolean,
): Finding {
  const versions = [...new Set(templates.map(({ image }) => image.version))];
  const successor = newestImage(offered);
  return worstOf(
    versions
      .filter((version) => !offered.includes(version))
      .map((version) => {
        const evidence = `Image version ${version} is not offered in ${azure.location}.`;
        if (successor === undefined) return refused(evidence, 'No version of that image is.');
        return azure.image.version === 'latest' && !insisted
          ? warning(evidence, `New nodes get ${successor}.`)
          : refused(evidence, `The newest is ${successor}, which is used if this check is skipped.`);
      }),
    passed(`Image version ${versions.join(', ')} is offered in ${azure.location}.`),
  );
}

/** Azure retires image versions. A template whose version is gone moves to the newest. */
export function withOfferedImage(template: Template, offered: string[]): Template {
  const { image } = template;
  return offered.includes(image.version)
    ? template
    : { ...template, image: { ...image, version: newestImage(offered) ?? image.version } };
}
