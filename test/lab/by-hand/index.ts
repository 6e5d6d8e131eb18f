import { readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { quote } from 'shell-quote';
import { parse, stringify } from 'yaml';
import { eventually } from '../../support/eventually';
import { withLabSettings } from '../world';

const GUIDE = readFileSync(path.join(__dirname, 'guide.sh')).toString('base64');

/** Every file but those that running programs and a login write, with its size and the time of its last change. */
const FILES = `cd /; find . -xdev \\( -path ./var/lib/etcd -o -path ./var/lib/containerd -o -path ./var/log -o -path './var/lib/kubelet/pods' \\
  -o -path ./var/lib/systemd -o -path ./run -o -path ./proc -o -path ./sys -o -path ./dev \\) -prune -o ! -type d -printf '%p %s %C@\\n' -o -print | sort`;

/** A restart gives any of these a new process ID. */
const PROCESSES = `pgrep -a -f '^\\S*(kubelet|containerd|etcd|kube-|coredns|pause)' | cut -c -60`;

/** Builds and inspects clusters in a world of plain hosts, as their owner would without Slipway. */
export function byHand(world) {
  const { mirror, versions } = world.lab;
  const variables = `MIRROR=${mirror.url} CONTAINERD=${versions.containerd} RUNC=${versions.runc} CNI=${versions.cniPlugins} ETCD_TAG=${versions.etcdImageTag}`;
  const step = (host, words, input = '') =>
    world.onHost(
      host,
      `${variables} bash <(echo ${GUIDE} | base64 -d) ${quote(words)} <<'END'\n${input}\nEND`,
    );
  const onEach = (script) => Promise.all(world.nodes.map((node) => world.onHost(node, script)));
  const kubectl = (args) => world.kubectlOn(world.nodes[0], args);
  const allReady = () =>
    eventually(
      'every node and system pod is ready',
      async () =>
        (await kubectl('wait --for condition=Ready nodes --all --timeout 5s')) &&
        kubectl('wait --for condition=Ready pods --all --namespace kube-system --timeout 5s'),
      300_000,
    );

  return {
    step,
    kubectl,
    allReady,
    files: () => onEach(FILES),
    processes: () => onEach(PROCESSES),

    /** `peers` are all the hosts that will ever be in the pod network. */
    async build({ source, version, configuration = {}, peers = world.nodes }) {
      const [first, ...others] = world.nodes;
      await Promise.all(world.nodes.map((node) => step(node, ['install_node', source, version])));
      await Promise.all(peers.map((node) => step(node, ['network', ...peers.map(world.addressOf)])));
      await step(
        first,
        ['init', first, version],
        Object.keys(configuration).length > 0 ? stringify(configuration) : '',
      );
      const join = await world.onHost(first, 'kubeadm token create --print-join-command');
      const key = others.some((node) => node.includes('-master-'))
        ? await world.onHost(
            first,
            'kubeadm init phase upload-certs --upload-certs --config /root/kubeadm.yaml | tail -n 1',
          )
        : undefined;
      for (const node of others) {
        const role = node.includes('-master-') ? `--control-plane --certificate-key ${key}` : '';
        await world.onHost(
          node,
          `${join} --node-name ${node} --ignore-preflight-errors SystemVerification ${role}`,
        );
      }
      await allReady();
    },

    /** https://kubernetes.io/docs/tasks/administer-cluster/kubeadm/kubeadm-upgrade/ */
    async upgrade(source, version) {
      for (const node of world.nodes) {
        await step(node, ['upgrade_kubeadm', source, version, node === world.nodes[0] ? 'apply' : 'node']);
        await eventually(`${node} is drained`, () => kubectl(`drain ${node} --ignore-daemonsets`));
        await step(node, ['upgrade_kubelet', source, version]);
        const isReady = new RegExp(` Ready,.* v${version}`);
        await eventually(
          `${node} runs ${version}`,
          async () => isReady.test(await kubectl(`get node ${node}`)),
          120_000,
        );
        await eventually(`${node} is uncordoned`, () => kubectl(`uncordon ${node}`));
      }
      await allReady();
    },

    /** Saves the spec with what only the lab needs: its mirrors, and what a new host needs in a container. */
    async discover(name, ...more) {
      const master = world.addressOf(world.nodes[0]);
      const args = ['--host', master, '--user', 'ops', '--jump-host', world.jumpHost.address, '--name', name];
      const found = await world.cli('discover', ...args, '--yes', ...more);
      process.stderr.write(found.stdout + found.stderr);
      const printed = parse(found.stdout);
      if (!printed?.kubernetes) return found;
      const { mirrors, kubernetes } = withLabSettings(world.lab, {});
      const { components, containerdConfiguration, kubeadm } = kubernetes;
      const rollout = { soak: '3s' };
      const spec = {
        ...printed,
        kubernetes: {
          ...printed.kubernetes,
          ...{ components, containerdConfiguration },
          kubeadm: { ...printed.kubernetes.kubeadm, ignorePreflightErrors: kubeadm.ignorePreflightErrors },
        },
        masters: { ...printed.masters, rollout },
        pools: printed.pools.map((pool) => ({ ...pool, rollout })),
        mirrors,
      };
      writeFileSync(world.file, stringify(spec));
      return { ...found, printed, spec };
    },
  };
}
