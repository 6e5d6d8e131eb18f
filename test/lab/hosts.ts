import { mastersIn } from '../scenarios/shared/checks';
import { parse, stringify } from 'yaml';
import { eventually } from '../support/eventually';

const ETCD =
  'P=/etc/kubernetes/pki/etcd; curl -sSf --cacert $P/ca.crt --cert $P/healthcheck-client.crt --key $P/healthcheck-client.key';
const IDLE_KUBELET = '/etc/systemd/system/kubelet.service.d/idle.conf';
const KILL_JOIN = `mkdir -p $(dirname ${IDLE_KUBELET})
printf '[Service]\\nExecStart=\\nExecStart=/bin/sleep infinity\\n' >${IDLE_KUBELET}
until [ -e /etc/kubernetes/manifests/etcd.yaml ]; do sleep 0.1; done
systemctl kill --signal KILL slipway-join
data=$(sed -n 's/^ *- --data-dir=//p' /etc/kubernetes/manifests/etcd.yaml)
mkdir -p "\${data:?}/member/snap" && head -c 65536 /dev/urandom >"$data/member/snap/db"
rm ${IDLE_KUBELET} && systemctl daemon-reload`;

const SHORT_SECONDS = 45;

/** kubeadm signs them, as it would with that setting. It prints a kubelet's for each name. */
const shortCertificates = (nodes) => `set -e; cd /var/tmp
cat >short.yaml <<END
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: $(kubeadm version -o short)
controlPlaneEndpoint: 10.0.0.30:6443
certificateValidityPeriod: ${SHORT_SECONDS}s
END
kubeadm certs renew all --config short.yaml >&2
for node in ${nodes.join(' ')}; do
  kubeadm kubeconfig user --config short.yaml --org system:nodes --client-name system:node:$node |
    sed -n 's/^ *client-.*-data: //p' | base64 -d | base64 -w0; echo
done`;

const OWN_ADDRESS = "ip -4 -o addr show eth0 | awk -F'[ /]+' '{print $4}'";

const LOCKED_AT = '/var/tmp/locked-at';

/** The lists' lock is held for half of the time, so that both are waited for. */
const holdLocks = (
  seconds,
) => `hold() { systemd-run --quiet python3 -c "import fcntl, time; f = open('$1', 'w'); fcntl.lockf(f, fcntl.LOCK_EX); time.sleep($2)"; }
hold /var/lib/apt/lists/lock ${seconds / 2}
hold /var/lib/dpkg/lock-frontend ${seconds}
while dpkg --configure --pending 2>/dev/null; do sleep 0.2; done
command -v conntrack >/dev/null || echo before the install >${LOCKED_AT}`;

/** Installs version 1 of a package, and offers version 2, which asks for a reboot as a kernel on Ubuntu does. */
const PUBLISH_PATCH = `set -e; mkdir -p /srv/patches/fix/DEBIAN; cd /srv/patches
printf '#!/bin/sh\\n[ -z "$2" ] || touch /run/reboot-required\\n' >fix/DEBIAN/postinst; chmod 755 fix/DEBIAN/postinst
for version in 1 2; do
  printf 'Package: fix\\nVersion: %s\\nArchitecture: all\\nMaintainer: lab\\nDescription: a patch\\n' $version >fix/DEBIAN/control
  dpkg-deb --build fix fix$version.deb
done
dpkg --install fix1.deb
{ cat fix/DEBIAN/control; echo "Filename: ./fix2.deb"; echo "Size: $(stat -c %s fix2.deb)"; echo "SHA256: $(sha256sum <fix2.deb | cut -c -64)"; } >Packages
echo 'deb [trusted=yes] file:/srv/patches ./' >/etc/apt/sources.list.d/patches.list`;

/** What scenarios read from real hosts and do to them, past Slipway. */
export function labHosts(lab, vms) {
  const succeeds = async (host, script) => (await lab.exec(host, script)).code === 0;
  async function text(host, script) {
    const { code, stdout, stderr } = await lab.exec(host, script);
    if (code !== 0) throw new Error(`On ${host}: ${stderr}`);
    return stdout.trim();
  }
  const output = async (host, script) => JSON.parse(await text(host, script));
  const kubectlOn = (master, args) => text(master, `kubectl --kubeconfig /etc/kubernetes/admin.conf ${args}`);

  return {
    hostLeftovers: () => lab.hostLeftovers(),
    isJoining: (host) => succeeds(host, 'systemctl is-active slipway-join'),
    bootIdOf: (host) => text(host, 'cat /proc/sys/kernel/random/boot_id'),
    publishPatch: () => Promise.all(vms().map((host) => text(host, PUBLISH_PATCH))),
    isPatched: async (host) => (await text(host, "dpkg-query --show --showformat '${Version}' fix")) === '2',
    /** Resolves while `kubeadm upgrade apply` runs on a master, or in the seconds for which an agent's new kubelet is watched. */
    async untilUpdateRestarts(pool) {
      const sign =
        pool === 'master'
          ? "pgrep -f '^kubeadm upgrade apply'"
          : "test -e /run/slipway/kubelet-stopped && systemctl is-active 'slipway-update-*'";
      const hosts = vms().filter((name) => name.includes(`-${pool}-`));
      const isUnderWay = async () =>
        (await Promise.all(hosts.map((host) => succeeds(host, sign)))).includes(true);
      await eventually('an update runs', isUnderWay, 1_200_000);
      return () => undefined;
    },
    joinsBegun: (host) => output(host, "journalctl -u slipway-join | grep -c 'Started slipway-join'"),
    apiServerVersion: async (master) =>
      /\d+\.\d+\.\d+/.exec((await output(master, 'curl -sSfk https://127.0.0.1:6443/version')).gitVersion)[0],

    kubectlOn,
    onHost: text,
    privateKeysOn: (master) =>
      text(master, 'cd /etc/kubernetes/pki && cat *.key etcd/*.key slipway-encryption.yaml'),
    /** The files of any master's etcd that hold this text. */
    async plainTextInEtcd(value) {
      const search = `test -d /var/lib/etcd/member && { grep -rlaF ${value} /var/lib/etcd || [ $? = 1 ]; }`;
      const found = await Promise.all(mastersIn(vms()).map((master) => text(master, search)));
      return found.filter(Boolean);
    },
    async storedInEtcd(master, key) {
      const range = `${ETCD} -d '{"key":"${btoa(key)}"}' https://127.0.0.1:2379/v3/kv/range`;
      return atob((await output(master, range)).kvs[0].value);
    },
    newerEtcd: lab.versions.newerEtcd,
    etcdVersion: async (master) =>
      (await output(master, `${ETCD} https://127.0.0.1:2379/version`)).etcdserver,
    /** SSH logs in, and `sudo` never returns. Resolves to a function that ends the hang. */
    async hangCommands(host) {
      const sudo = '/usr/local/bin/sudo';
      await eventually(`${host} has booted`, () =>
        succeeds(host, `printf '#!/bin/sh\\nexec sleep 86400\\n' >${sudo} && chmod +x ${sudo}`),
      );
      return () => text(host, `rm ${sudo}`);
    },
    /** Overwrites one large object until etcd refuses. The cluster needs a small quota for that. */
    async fillEtcd(api) {
      await api.create({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'ballast' } });
      for (let refusal, round = 0; !refusal?.includes('database space exceeded'); round++) {
        const data = { ballast: String(round).padEnd(900_000, '.') };
        refusal = (await api.request('PATCH', 'configmaps', { name: 'ballast' }, { data })).body.message;
      }
    },
    expectRepair: async () => undefined,
    /** Resolves to when they have all expired. The kubelets are stopped, or they would renew their own. */
    async shortenCertificates() {
      const nodes = vms().filter((name) => !name.includes('-gateway-'));
      let pems;
      for (const master of nodes.filter((name) => name.includes('-master-')))
        pems = (await text(master, shortCertificates(nodes))).split('\n');
      for (const [index, node] of nodes.entries())
        await text(
          node,
          `systemctl stop kubelet; echo ${pems[index]} | base64 -d >/var/lib/kubelet/pki/kubelet-client-current.pem`,
        );
      return Date.now() + SHORT_SECONDS * 1000;
    },
    authorizedKeysOf: async (host) =>
      (await text(host, 'cat /home/slipway/.ssh/authorized_keys')).split('\n'),
    markOf: (host) => text(host, 'cat /var/tmp/mark'),
    /** Gives a list, which grows by each host that is deleted after its unconfigure script has run. */
    watchUnconfiguring() {
      const { datacenter } = lab;
      const names = [];
      datacenter.deleteVm = async (id) => {
        const name = id.split('/').at(-1);
        const log = await text(name, 'cat /var/log/slipway/script-unconfigure.log').catch(() => '');
        if (log === `unconfigured ${name}`) names.push(name);
        await Object.getPrototypeOf(datacenter).deleteVm.call(datacenter, id);
      };
      return names;
    },
    kubeadmVersion: async (host) => /\d+\.\d+\.\d+/.exec(await text(host, 'kubeadm version -o short'))[0],
    usesOwnApiServer: (master) =>
      succeeds(master, `grep -F "server: https://$(${OWN_ADDRESS}):6443" /etc/kubernetes/kubelet.conf`),

    async kubeadmRbac() {
      const master = vms().find((name) => name.includes('-master-'));
      const { items } = JSON.parse(
        await kubectlOn(master, 'get roles,rolebindings,clusterroles,clusterrolebindings -A -o json'),
      );
      return Object.fromEntries(
        items
          .filter(({ metadata }) => /^kubeadm:|^kube-proxy|coredns/.test(metadata.name))
          .map(({ kind, metadata, rules, subjects, roleRef }) => [
            `${kind} ${metadata.name}`,
            { rules, subjects, roleRef },
          ]),
      );
    },

    /** From its boot on, as automatic updates would. Resolves to when it took them. */
    holdPackageLocksOfNextVm(seconds) {
      const { datacenter } = lab;
      return new Promise((resolve) => {
        datacenter.createVm = async (vm) => {
          delete datacenter.createVm;
          const config = parse(vm.customData);
          config.runcmd.unshift(holdLocks(seconds));
          await datacenter.createVm({ ...vm, customData: `#cloud-config\n${stringify(config)}` });
          resolve(await text(vm.computerName, `cloud-init status --wait >/dev/null; cat ${LOCKED_AT}`));
        };
      });
    },

    async etcdMembers(master) {
      const { members } = await output(
        master,
        `${ETCD} -d '{}' https://127.0.0.1:2379/v3/cluster/member/list`,
      );
      const isHealthy = async (name) =>
        (await output(name, `${ETCD} https://127.0.0.1:2379/health`)).health === 'true';
      return Promise.all(
        members.map(async ({ name = '', isLearner }) => ({
          name,
          voting: !isLearner,
          healthy: !isLearner && (await isHealthy(name)),
        })),
      );
    },

    /** Real steps last long enough to be interrupted. */
    prolong: async () => () => undefined,

    /**
     * kubeadm is killed once it has added its etcd member, which never starts, as the kubelet is idle. It leaves a
     * database on which no later etcd could start.
     */
    async failNextMasterJoin() {
      const before = vms();
      const sabotage = async () => {
        const spare = await eventually('the spare boots', async () => {
          const name = vms().find((each) => !before.includes(each));
          return name && (await succeeds(name, 'true')) && name;
        });
        await lab.exec(spare, KILL_JOIN);
      };
      sabotage().catch((error) => console.error(error));
    },
  };
}
