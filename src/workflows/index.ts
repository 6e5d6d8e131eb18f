export { createCluster } from './create-cluster';
export { deleteCluster } from './delete-cluster';
export { scaleCluster } from './scale-cluster';
export { rollbackCluster, upgradeCluster } from './upgrade-cluster';
export { clusterCertificate, clusterStatus } from './look-ups';

// Started by the operations above, never by users.
export { clusterRecord } from './cluster-record';
export { createNode, deleteNode, discardNode, restoreNode, validateNode } from './nodes';
