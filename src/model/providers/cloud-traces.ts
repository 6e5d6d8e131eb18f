import type { V1ObjectMeta } from '@kubernetes/client-node';
import { CLOUD_ADDONS } from '../spec/provider-section';

// What ties a cluster's objects to its cloud. A backup does not say where its cluster ran, so this covers every provider.

const ADDONS: string[] = Object.values(CLOUD_ADDONS);

/** @see https://cloud-provider-azure.sigs.k8s.io/install/configs/ */
const CREDENTIALS = 'azure-cloud-provider';

/** The cloud controller, the disk driver, Slipway's StorageClass, Helm's record of them, and their credentials. */
export function isCloudProviders(resource: string, metadata: V1ObjectMeta): boolean {
  const { name, labels = {}, annotations = {}, managedFields = [] } = metadata;
  return (
    (resource === 'secrets' && name === CREDENTIALS) ||
    ADDONS.some(
      (addon) =>
        annotations['meta.helm.sh/release-name'] === addon ||
        (labels.owner === 'helm' && labels.name === addon) ||
        managedFields.some(({ manager }) => manager === `slipway-${addon}`),
    )
  );
}

const AZURE_ANNOTATION = /^service\.beta\.kubernetes\.io\/azure-(.*)/;

/** Only these are known to name nothing, so one that is added later is dropped too. */
const AZURE_BEHAVIOUR =
  /^(load-balancer-(internal|tcp-idle-timeout|disable-tcp-reset|enable-high-availability-ports|health-probe-.*)|allowed-(service-tags|ip-ranges)|deny-all-except-load-balancer-source-ranges|disable-load-balancer-floating-ip)$/;

/** Those by which MetalLB, kube-vip and Cilium give a Service on hosts a fixed address. */
const FIXED_ADDRESS =
  /^((metallb\.universe\.tf|metallb\.io|kube-vip\.io)\/loadbalancerIPs|lbipam\.cilium\.io\/ips|io\.cilium\/lb-ipam-ips)$/i;

/** Whether a Service's annotation may name an address, a balancer or a subnet that exists. */
export function namesCloudResource(annotation: string): boolean {
  const [, setting] = AZURE_ANNOTATION.exec(annotation) ?? [];
  return setting === undefined ? FIXED_ADDRESS.test(annotation) : !AZURE_BEHAVIOUR.test(setting);
}

/** Where a PersistentVolume's data is, for the sources that are in Kubernetes itself. */
export const CLOUD_VOLUME_FIELDS = ['azureDisk.diskURI', 'azureFile.shareName'];
