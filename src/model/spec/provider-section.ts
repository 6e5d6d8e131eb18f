import isEqual from 'lodash/isEqual';
import omit from 'lodash/omit';
import pick from 'lodash/pick';
import { SlipwayError } from '../common/errors';
import { isSame } from '../common/names';
import type { AzureSection, ClusterSpec, Pool } from './cluster-spec';
import { ANY_HOST } from './inventory';
import { writtenSpec } from './schema';
import type { Image, WrittenSpec } from './schema';

/** For the code of the Azure provider, which is given no other kind of spec. */
export function azureOf({ name, azure }: ClusterSpec): AzureSection {
  if (azure) return azure;
  throw new SlipwayError('InvalidInput', `Cluster ${name} is on hosts of your own, and not on Azure.`);
}

/** The zones that a spec restricts a pool to, if it does. */
export function allowedZones({ azure }: ClusterSpec, { zones }: Pick<Pool, 'zones'>): string[] | undefined {
  return zones ?? azure?.zones;
}

/** Compares two images, ignoring their versions. */
export function isSameImage(a: Image, b: Image): boolean {
  return isSame(nameOfImage(a), nameOfImage(b));
}

export function nameOfImage(image: Image): string {
  return 'gallery' in image ? image.gallery : `${image.publisher}:${image.offer}:${image.sku}`;
}

export function newestImage(offered: string[]): string | undefined {
  return [...offered].sort(compareDotted).at(-1);
}

/**
 * The spec's image at an exact version. Throws if no version of it is offered. The check `vm-image` tests whether
 * this particular version is.
 */
export function exactImage(spec: ClusterSpec, offered: string[], wanted = imageOf(spec).version): Image {
  if (!spec.azure) return ANY_HOST.image;
  const { image, location } = spec.azure;
  const version = wanted === 'latest' ? newestImage(offered) : wanted;
  if (version !== undefined && offered.length > 0) return { ...image, version };
  throw new SlipwayError(
    'InvalidInput',
    `The image of cluster ${spec.name}, ${nameOfImage(image)}, is not offered in ${location}. Check azure.image and azure.location.`,
  );
}

export function compareDotted(a: string, b: string): number {
  const right = b.split('.').map(Number);
  return (
    a
      .split('.')
      .map((part, index) => Number(part) - (right[index] ?? 0))
      .find((difference) => difference !== 0) ?? 0
  );
}

export function regionOf({ azure }: ClusterSpec): string {
  return azure?.location ?? 'own hosts';
}

export function imageOf({ azure }: ClusterSpec): Image {
  return azure?.image ?? ANY_HOST.image;
}

export function withImage(spec: ClusterSpec, image: Image): ClusterSpec {
  return spec.azure ? { ...spec, azure: { ...spec.azure, image } } : spec;
}

export function tagsOf({ azure }: ClusterSpec): Record<string, string> {
  return azure?.tags ?? {};
}

export function withTags(spec: ClusterSpec, tags: Record<string, string>): ClusterSpec {
  return { ...spec, azure: { ...azureOf(spec), tags } };
}

/** The default of `secureBoot` depends on the size. */
const OPTION_DEFAULTS = {
  acceleratedNetworking: true,
  trustedLaunch: true,
  secureBoot: undefined,
  encryptionAtHost: false,
};
const OPTIONS = Object.keys(OPTION_DEFAULTS) as (keyof typeof OPTION_DEFAULTS)[];

export type MachineOptions = Pick<AzureSection, (typeof OPTIONS)[number]>;

/** Leaves out the options that are at their defaults, so that writing one down replaces no node. */
export function machineOptionsOf({ azure }: ClusterSpec): MachineOptions | undefined {
  const given = OPTIONS.filter(
    (name) => azure?.[name] !== undefined && azure[name] !== OPTION_DEFAULTS[name],
  );
  return given.length > 0 ? pick(azure, given) : undefined;
}

/** The spec with a template's options, which differ from its own after a rollback or an unfinished apply. */
export function withMachinesAsBuilt(
  spec: ClusterSpec,
  options: MachineOptions | undefined,
  lacksIdentity: boolean,
): ClusterSpec {
  if (!spec.azure) return spec;
  const isAsSpecified = isEqual(options, machineOptionsOf(spec));
  const azure = isAsSpecified ? spec.azure : { ...omit(spec.azure, OPTIONS), ...options };
  return lacksIdentity
    ? { ...omit(spec, 'cloudProvider'), azure: omit(azure, 'identity') }
    : { ...spec, azure };
}

export function hasIdentity({ azure }: ClusterSpec): boolean {
  return azure?.identity !== undefined;
}

/** What a record adds to its spec's `azure` section, taken from the worker that created the record. */
export interface ProviderRecord {
  subscriptionId?: string;
}

export function subscriptionOf({ subscriptionId }: ProviderRecord): string {
  if (subscriptionId !== undefined) return subscriptionId;
  throw new SlipwayError('Failed', 'This cluster is not on Azure, and so has no subscription.');
}

export const CLOUD_ADDONS = {
  controller: 'cloud-provider-azure',
  diskDriver: 'azuredisk-csi-driver',
  storageClass: 'azure-storage-class',
} as const;

export function hasCloudProvider({ kubernetes, azure }: Pick<WrittenSpec, 'kubernetes' | 'azure'>): boolean {
  return kubernetes !== undefined && azure?.identity !== undefined;
}

/** A spec with all defaults, for questions about a region or a worker that name no cluster. */
export function defaultSpecIn(location: string, subscriptionId?: string): WrittenSpec {
  return writtenSpec.parse({
    apiVersion: 'slipway/v1',
    name: 'any',
    kubernetes: { version: '1.33.0' },
    azure: { location, subscriptionId },
    network: { allowedCidrs: ['192.0.2.0/24'] },
  });
}
