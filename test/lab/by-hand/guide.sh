#!/usr/bin/env bash
# What a person does on a host when following kubeadm's own guides. It shares no code with Slipway.
# https://kubernetes.io/docs/setup/production-environment/tools/kubeadm/
# Usage: guide.sh STEP ARGUMENT... with MIRROR, CONTAINERD, RUNC, CNI and ETCD_TAG in the environment.
set -euo pipefail
export DEBIAN_FRONTEND=noninteractive KUBECONFIG=/etc/kubernetes/admin.conf
ADDRESS=$(ip -4 -o addr show eth0 | awk -F'[ /]+' '{print $4}')
readonly ADDRESS MANIFESTS=/etc/kubernetes/manifests

get() { curl --fail --silent --show-error --create-dirs --output "$2" "$MIRROR/$1"; }

write() { install -D -m 644 /dev/stdin "$1"; }

# unpack PROGRAM VERSION ROOT FOLDER: a program in ROOT/FOLDER, with the units that come with it.
unpack() {
  local units=$3/usr/lib/systemd/system
  if [[ $1 == containerd ]]; then
    get "containerd/v$2/containerd-$2-linux-amd64.tar.gz" /tmp/containerd.tgz
    get "runc/v$RUNC/runc.amd64" "$3$4/runc"
    tar -xzf /tmp/containerd.tgz -C "$3$4" --strip-components 1 && rm /tmp/containerd.tgz
    chmod +x "$3$4/runc"
    printf '%s\n' '[Service]' Type=notify "ExecStart=$4/containerd" Delegate=yes KillMode=process Restart=always TasksMax=infinity \
      '[Install]' WantedBy=multi-user.target | write "$units/containerd.service"
    return
  fi
  get "kubernetes/v$2/bin/linux/amd64/$1" "$3$4/$1.part"
  chmod +x "$3$4/$1.part" && mv "$3$4/$1.part" "$3$4/$1"
  if [[ $1 == kubelet ]]; then
    printf '%s\n' '[Unit]' StartLimitIntervalSec=0 '[Service]' "ExecStart=$4/kubelet" Restart=always RestartSec=3 \
      '[Install]' WantedBy=multi-user.target | write "$units/kubelet.service"
  elif [[ $1 == kubeadm ]]; then
    write "$units/kubelet.service.d/10-kubeadm.conf" <<END
[Service]
Environment="LOGIN=--bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --kubeconfig=/etc/kubernetes/kubelet.conf"
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
EnvironmentFile=-/etc/default/kubelet
ExecStart=
ExecStart=$4/kubelet \$LOGIN --config=/var/lib/kubelet/config.yaml \$KUBELET_KUBEADM_ARGS \$KUBELET_EXTRA_ARGS
END
  fi
}

# Installs look-alikes of the projects' packages, with their programs in /usr/bin. It holds none.
packages() {
  local program root=/var/tmp/package
  for program in "${@:2}"; do
    rm -rf "$root" && mkdir -p "$root/DEBIAN"
    unpack "$program" "$1" "$root" /usr/bin
    printf '%s\n' "Package: $program" "Version: $1-1.1" 'Architecture: amd64' 'Maintainer: lab' 'Description: a look-alike' >"$root/DEBIAN/control"
    dpkg-deb -Znone --build "$root" "$root.deb" >/dev/null
    apt-get install -qq --yes --reinstall --allow-downgrades --allow-change-held-packages "$root.deb" >/dev/null
    rm -r "$root" "$root.deb"
  done
  systemctl daemon-reload
}

binaries() {
  local program
  for program in "${@:2}"; do unpack "$program" "$1" '' /usr/local/bin; done
  systemctl daemon-reload
}

# install_node packages|binaries VERSION
install_node() {
  apt-get -qq update && apt-get -qq install --yes --no-install-recommends curl openssl iptables conntrack >/dev/null
  "$1" "$CONTAINERD" containerd
  "$1" "$2" kubelet kubeadm kubectl
  get "cni/v$CNI/cni-plugins-linux-amd64-v$CNI.tgz" /tmp/cni.tgz
  mkdir -p /opt/cni/bin && tar -xzf /tmp/cni.tgz -C /opt/cni/bin && rm /tmp/cni.tgz
  echo "server = '$MIRROR'" | write /etc/containerd/certs.d/registry.k8s.io/hosts.toml
  write /etc/containerd/config.toml <<END
version = 3
[plugins.'io.containerd.cri.v1.images']
pinned_images.sandbox = '$(kubeadm config images list --kubernetes-version "$2" | grep pause)'
registry.config_path = '/etc/containerd/certs.d'
[plugins.'io.containerd.cri.v1.runtime']
restrict_oom_score_adj = true
containerd.runtimes.runc = { runtime_type = 'io.containerd.runc.v2', options.SystemdCgroup = true }
END
  systemctl enable --quiet --now containerd kubelet
}

# network ADDRESS...: a pod network that no DaemonSet brings. A host's pods get the /24 of its address's last number.
network() {
  local peer own=${ADDRESS##*.}
  sysctl --quiet net.ipv4.ip_forward=1 net.bridge.bridge-nf-call-iptables=1
  ip link add mesh type vxlan id 42 dstport 4789 dev eth0
  ip address add "172.31.0.$own/24" dev mesh && ip link set mesh up
  for peer in "$@"; do
    [[ $peer != "$ADDRESS" ]] || continue
    bridge fdb append 00:00:00:00:00:00 dev mesh dst "$peer"
    ip route add "10.244.${peer##*.}.0/24" via "172.31.0.${peer##*.}"
  done
  command -v iptables >/dev/null || { apt-get -qq update && apt-get -qq install --yes --no-install-recommends iptables >/dev/null; }
  iptables -t nat -A POSTROUTING -s 10.244.0.0/16 ! -d 10.244.0.0/16 -o eth0 -j MASQUERADE
  write /etc/cni/net.d/10-mesh.conflist <<END
{"cniVersion": "1.0.0", "name": "mesh", "plugins": [{"type": "ptp", "mtu": 1400,
  "ipam": {"type": "host-local", "ranges": [[{"subnet": "10.244.$own.0/24"}]], "routes": [{"dst": "0.0.0.0/0"}]}}]}
END
}

# init NAME VERSION, with more of the ClusterConfiguration on standard input
init() {
  cat >/root/kubeadm.yaml <<END
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
nodeRegistration: { name: $1 }
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
evictionHard: { nodefs.available: 0%, nodefs.inodesFree: 0%, imagefs.available: 0% }
imageGCHighThresholdPercent: 100
---
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
conntrack: { maxPerCore: 0, tcpEstablishedTimeout: 0s, tcpCloseWaitTimeout: 0s }
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v$2
etcd: { local: { imageTag: $ETCD_TAG } }
$(cat)
END
  kubeadm init --config /root/kubeadm.yaml --ignore-preflight-errors SystemVerification >/dev/null
}

# balance ADDRESS...
balance() {
  apt-get -qq update && apt-get -qq install --yes --no-install-recommends haproxy >/dev/null
  write /etc/haproxy/haproxy.cfg <<END
listen api
  bind :6443
  mode tcp
  timeout connect 1s
  timeout client 1h
  timeout server 1h
  option redispatch 1
  option httpchk GET /readyz
  default-server check check-ssl verify none inter 1s fall 3 rise 1 on-marked-down shutdown-sessions
$(for master in "$@"; do echo "  server $master $master:6443"; done)
END
  systemctl restart haproxy
}

# edit POD SED_SCRIPT: the copy is made outside the folder, where the kubelet would run it.
edit() {
  local before
  before=$(pgrep -f "^(/usr/local/bin/)?$1 ")
  sed "$2" "$MANIFESTS/$1.yaml" >/root/edited.yaml && mv /root/edited.yaml "$MANIFESTS/$1.yaml"
  while kill -0 "$before" 2>/dev/null; do sleep 0.5; done
  until pgrep -f "^(/usr/local/bin/)?$1 " && kubectl --server "https://$ADDRESS:6443" get --raw /readyz; do sleep 1; done >/dev/null 2>&1
}

# encrypt KEY: https://kubernetes.io/docs/tasks/administer-cluster/encrypt-data/
encrypt() {
  write /etc/kubernetes/enc/enc.yaml <<END
apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources:
  - resources: [secrets]
    providers:
      - aescbc: { keys: [{ name: theirs, secret: $1 }] }
      - identity: {}
END
  edit kube-apiserver '/^    - kube-apiserver$/a\    - --encryption-provider-config=/etc/kubernetes/enc/enc.yaml  # added by hand\n    - "--event-ttl=2h"
s/cpu: 250m/cpu: 260m/
/--service-account-issuer=/a\    - --service-account-issuer=https://earlier.example.com
/^    volumeMounts:$/a\    - { name: enc, mountPath: /etc/kubernetes/enc, readOnly: true }
/^  volumes:$/a\  - { name: enc, hostPath: { path: /etc/kubernetes/enc, type: DirectoryOrCreate } }'
}

# upgrade_kubeadm packages|binaries VERSION apply|node
upgrade_kubeadm() {
  local options=(--ignore-preflight-errors 'SystemVerification,CreateJob,CoreDNSUnsupportedPlugins,CoreDNSMigration')
  "$1" "$2" kubeadm
  if [[ $3 == apply ]]; then options+=(--yes "v$2"); fi
  env --unset KUBECONFIG kubeadm upgrade "$3" "${options[@]}" >&2
}

# upgrade_kubelet packages|binaries VERSION
upgrade_kubelet() {
  "$1" "$2" kubelet kubectl
  systemctl restart kubelet
}

"$@"
