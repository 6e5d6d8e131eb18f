export { adoptCluster } from './adopt-cluster';
export { applyCluster } from './apply-cluster';
export { createCluster } from './create-cluster';
export { deleteCluster } from './delete-cluster';
export { scaleCluster } from './scale-cluster';
export { startCluster, stopCluster } from './stop-and-start';
export { rollbackCluster, upgradeCluster } from './upgrade-cluster';
export { deployWorkload, undeployWorkload } from './workloads';
export { clusterCertificate, clusterStatus, workerCheckup } from './look-ups';

// Started by those, never by users.
export { clusterRecord } from './cluster-record';
