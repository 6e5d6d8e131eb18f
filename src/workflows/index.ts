export { adoptCluster } from './adopt-cluster';
export { applyCluster } from './apply-cluster';
export { createCluster } from './create-cluster';
export { deleteCluster } from './delete-cluster';
export { scaleCluster } from './scale-cluster';
export { startCluster, stopCluster } from './stop-and-start';
export { rollbackCluster, upgradeCluster } from './upgrade-cluster';
export { deployWorkload, undeployWorkload } from './workloads';
export { clusterCertificate, clusterStatus, workerCheckup } from './look-ups';

// Started by the operations above, never by users.
export { clusterRecord } from './cluster-record';
export {
  createNode,
  deleteNode,
  discardNode,
  prepareNode,
  restoreNode,
  startNode,
  stopNode,
  validateNode,
} from './nodes';
