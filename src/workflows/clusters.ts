export { adoptCluster } from './adopt-cluster';
export { applyCluster } from './apply-cluster';
export { backupCluster, clusterBackups } from './backups';
export { confirmDead } from './confirm-dead';
export { createCluster } from './create-cluster';
export { defragmentEtcd } from './defragment-etcd';
export { deleteCluster } from './delete-cluster';
export { patchCluster } from './patch-cluster';
export { releaseCluster } from './release-cluster';
export { renewCertificates } from './renew-certificates';
export { restoreCluster } from './restore-cluster';
export { rotateEncryptionKey } from './rotate-encryption-key';
export { scaleCluster } from './scale-cluster';
export { startCluster, stopCluster } from './stop-and-start';
export { rollbackCluster, upgradeCluster } from './upgrade-cluster';
export { upgradeFleet } from './upgrade-fleet';
export { deployWorkload, undeployWorkload } from './workloads';
export { clusterAccess, clusterCertificate, revokeAccess } from './access';
export { availableSizes, clusterStatus, workerCheckup } from './look-ups';
export { verifyCluster } from './verify-cluster';

// Started by the workflows above or by a cluster's Schedules, never by users.
export { repairCluster, watchNodes } from './auto-repair';
export { autoscaleCluster, autoscalePool } from './autoscaling';
export { sendNotification } from './notifications';
export { autoUpgradeCluster, tendCluster } from './upkeep';
export { scheduledBackup } from './backups';
export { clusterRecord } from './cluster-record';
export { defragmentMembers } from './defragment-etcd';
