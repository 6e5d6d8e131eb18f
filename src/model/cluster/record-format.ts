import omitBy from 'lodash/omitBy';
import { FIRST_COMPONENTS } from '../common/components';
import type { Components } from '../common/components';
import type { Amendment, ClusterRecord } from './record';
import { withoutLoan } from './stored-loans';

export const RECORD_FORMAT = 2;

const FIRST_HELM = '3.19.0';

/**
 * Converts a record as it is read. In format 1, the spec had every component's version filled in, and now it has only
 * the pinned ones. A version that was then the default is taken as not pinned. And every node's NIC forwarded
 * traffic, on which a pod network of the user's may rely.
 */
export function inPresentFormat(stored: ClusterRecord): ClusterRecord {
  const record = withoutLoan(stored);
  if (record.formatVersion >= RECORD_FORMAT) return record;
  const { kubernetes, helm, network } = record.spec;
  const isDefault = (version: unknown, name: string): boolean =>
    version === FIRST_COMPONENTS[name as keyof Components];
  return {
    ...record,
    formatVersion: RECORD_FORMAT,
    spec: {
      ...record.spec,
      network: network.podNetwork === 'addon' ? { ...network, ipForwarding: true } : network,
      helm: helm.version === FIRST_HELM ? {} : helm,
      ...(kubernetes && {
        kubernetes: { ...kubernetes, components: omitBy(kubernetes.components, isDefault) },
      }),
    },
  };
}

/** A stored record keeps its format until its spec is next written. */
export function withFormat(amendment: Amendment): Amendment {
  return amendment.spec ? { ...amendment, formatVersion: RECORD_FORMAT } : amendment;
}
