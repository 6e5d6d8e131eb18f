import { eventually } from '../../support/eventually';
import { deployment } from '../../support/workloads';
import { deleteAndExpectNothingLeft } from './checks';

const CONFIGURATION = {
  cniVersion: '1.0.0',
  name: 'stand-in',
  plugins: [
    {
      type: 'ptp',
      ipam: { type: 'host-local', ranges: [[{ subnet: '10.129.%s.0/24' }]], routes: [{ dst: '0.0.0.0/0' }] },
    },
  ],
};

/** A pod network that gives each node's pods a range of their own, and carries nothing between nodes. */
export function standIn() {
  const script = `printf '${JSON.stringify(CONFIGURATION)}' $(echo $NODE | awk -F. '{print ($3 + $4) % 256}') >/cni/10-stand-in.conflist; exec sleep 86400`;
  const labels = { app: 'stand-in' };
  const container = {
    name: 'stand-in',
    image: 'registry.k8s.io/lab/busybox:stable',
    command: ['sh', '-c', script],
    env: [{ name: 'NODE', valueFrom: { fieldRef: { fieldPath: 'status.hostIP' } } }],
    volumeMounts: [{ name: 'cni', mountPath: '/cni' }],
  };
  const spec = {
    hostNetwork: true,
    tolerations: [{ operator: 'Exists' }],
    volumes: [{ name: 'cni', hostPath: { path: '/etc/cni/net.d', type: 'DirectoryOrCreate' } }],
    containers: [container],
  };
  return JSON.stringify({
    apiVersion: 'apps/v1',
    kind: 'DaemonSet',
    metadata: { name: 'stand-in' },
    spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
  });
}

export function podNetworkScenario(place) {
  describe('a cluster whose pod network is an add-on', () => {
    const name = 'own';
    let world;
    let spec;
    beforeAll(async () => {
      world = await place.startWorld('pod-network');
      const plain = world.spec({ name, masters: 1, pools: [{ name: 'web', count: 1 }] });
      spec = {
        ...plain,
        network: { ...plain.network, podNetwork: 'addon' },
        addons: [{ name: 'stand-in', namespace: 'networking', early: true, manifest: standIn() }],
      };
    });
    afterAll(() => world?.stop());

    it('gets it before its nodes are validated, and has no routes', async () => {
      const create = await world.slipway.create({ spec });
      await world.timed('create, with a pod network add-on', create);

      const api = await world.apiFor(name);
      const { metadata, status } = await api.get('daemonsets', 'stand-in', 'networking');
      expect(status.numberAvailable).toBe(2);
      expect(metadata.managedFields).toContainEqual(expect.objectContaining({ manager: 'slipway-stand-in' }));
      expect(world.ofType('routeTables')).toEqual([]);
      await api.create(deployment('web', 1));
      await api.rolledOut('web');
      if (place.carriesTraffic) expect((await api.list('pods'))[0].status.podIP).toMatch(/^10\.129\./);
    });

    it('shows the add-on as not ready once its workload is gone', async () => {
      await (await world.apiFor(name)).delete('daemonsets', 'stand-in', 'networking');
      await eventually('it is degraded', async () => (await world.slipway.status(name)).state === 'Degraded');
      expect((await world.slipway.status(name)).reasons).toEqual([
        'Add-on stand-in is not ready, for networking/daemonset/stand-in: there is no such workload.',
      ]);
    });

    it('is deleted without a trace', () => deleteAndExpectNothingLeft(world, name));
  });
}
