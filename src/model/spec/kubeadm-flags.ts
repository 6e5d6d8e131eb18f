export const ENCRYPTION_FLAG = 'encryption-provider-config';

/** An entry of `extraArgs` in kubeadm's configuration. */
export interface Flag {
  name: string;
  value: string;
}

/** The spec passes these on unchecked, and kubeadm refuses anything but a list. */
export function flagsIn(extraArgs: unknown): Flag[] {
  return Array.isArray(extraArgs) ? (extraArgs as Flag[]).filter(Boolean) : [];
}
