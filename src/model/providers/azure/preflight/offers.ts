import { poolRecord } from '../../../cluster/record';
import type { ClusterRecord } from '../../../cluster/record';
import type { Template } from '../../../cluster/template';
import { failed, passed, refused, warning, worstOf } from '../../../common/checks';
import type { Finding } from '../../../common/checks';
import { messageOf } from '../../../common/errors';
import { poolNamed } from '../../../spec/cluster-spec';
import type { ClusterSpec } from '../../../spec/cluster-spec';
import { azureOf, compareDotted, isSameImage, newestImage } from '../../../spec/provider-section';
import type { Image } from '../../../spec/schema';
import type { Region } from '../catalogue';
import { mayBeClosed, skuOf, zonesFor } from '../sizes';

export function sizesOffered(record: ClusterRecord, pools: string[], { skus, usages }: Region): Finding {
  const remedy = "Ask Azure for access to that size there, or apply a spec that narrows the pool's zones.";
  return worstOf(
    pools.flatMap((name) => {
      const pool = { ...poolRecord(record, name).template, name };
      try {
        const offered = zonesFor(record.spec, { ...pool, zones: poolNamed(record.spec, name).zones }, skus);
        const lost = poolRecord(record, name).zones.filter((zone) => !offered.includes(zone));
        const sku = skuOf(skus, pool.size);
        if (lost.length === 0 && sku && mayBeClosed(sku, usages))
          return warning(
            `Size ${pool.size} of pool ${name} is of a series that Azure has closed to new subscriptions, and this one uses none of it.`,
            'If Azure refuses it, choose one from slipway sizes.',
          );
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

/**
 * `insisted` means that the operation may want exactly these images, so another is not silently used instead.
 * `present` are the images that the same pools have now, if the operation asks for the latest.
 */
export function imagesOffered(
  spec: ClusterSpec,
  templates: Template[],
  offered: string[],
  { insisted, present }: { insisted: boolean; present: Image[] },
): Finding {
  const azure = azureOf(spec);
  const versions = [...new Set(templates.map(({ image }) => image.version))];
  const successor = newestImage(offered);
  const withdrawn = present.find(
    (image) => successor && isSameImage(image, azure.image) && compareDotted(image.version, successor) > 0,
  );
  if (withdrawn) {
    const evidence = `The latest image in ${azure.location}, ${successor}, is older than the ${withdrawn.version} that hosts have. That was withdrawn.`;
    return insisted
      ? refused(evidence, `Wait for a newer one, or go back with --image ${successor}.`)
      : warning(evidence, `New nodes get ${successor}.`);
  }
  return worstOf(
    versions
      .filter((version) => !offered.includes(version))
      .map((version) => {
        const evidence = `Image version ${version} is not offered in ${azure.location}.`;
        if (successor === undefined) return refused(evidence, 'No version of that image is offered there.');
        return azure.image.version === 'latest' && !insisted
          ? warning(evidence, `New nodes get ${successor}.`)
          : refused(evidence, `The newest is ${successor}, which is used if this check is skipped.`);
      }),
    passed(`Image version ${versions.join(', ')} is offered in ${azure.location}.`),
  );
}
