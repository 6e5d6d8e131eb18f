import { everywhere } from '../support/workloads';
import { kubectlFor } from './kubectl';

/** From a pod on every node: cluster DNS, a pod on every other node, the internet; and its logs and exec. */
export async function expectWorkingNetwork(world, api) {
  const kubectl = kubectlFor(world, api);
  await api.create(everywhere('probe'));
  await kubectl('rollout', 'status', 'daemonset/probe', '--timeout=180s');
  const pods = await api.list('pods', { labels: 'app=probe' });
  expect(pods).toHaveLength(world.vms().filter((vm) => !vm.includes('-gateway-')).length);
  const natAddress = world.natAddress();

  for (const { metadata } of pods) {
    const inPod = (script) => kubectl('exec', metadata.name, '--', 'sh', '-c', script);
    expect(await kubectl('logs', metadata.name)).toContain('serving');
    expect(await inPod('nslookup -type=a kubernetes.default.svc.cluster.local')).toContain('10.96.0.1\n');
    expect(await inPod(`timeout 10 wget -qO- ${world.lab.mirror.url}/ping`)).toContain(natAddress);
    const answers = await inPod(
      pods.map(({ status }) => `timeout 10 wget -qO- http://${status.podIP}:8080`).join('; '),
    );
    expect(answers.trim().split('\n')).toEqual(pods.map((pod) => pod.metadata.name));
  }
  await kubectl('delete', 'daemonset/probe');
}
