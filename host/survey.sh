#!/usr/bin/env bash
# Describes a node of a running kubeadm cluster, and changes nothing. It comes on standard input and needs no package.
# Run as root: bash -s VERB ARGUMENT... with the arguments in base64. It answers in lines of KEY=BASE64, and ends with
# end=yes.
set -euo pipefail
shopt -s inherit_errexit nullglob
# No program finds a home in which to leave a cache.
export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin LC_ALL=C HOME=/proc/no-home

readonly KUBE=/etc/kubernetes PKI=/etc/kubernetes/pki

fail() {
  echo "$*" >&2
  exit 1
}

# say KEY COMMAND...: fails if the command does.
say() {
  local encoded
  encoded=$("${@:2}" | base64 -w0)
  echo "$1=$encoded"
}

try() { "$@" 2>/dev/null || true; }

get() { kubectl --kubeconfig "$KUBE/admin.conf" --request-timeout 60s get --raw "$1"; }

# The ConfigMap is missing where kubeadm has not made it. Any other failure must not look like that.
config_map() { get "/api/v1/namespaces/kube-system/configmaps?fieldSelector=metadata.name=$1"; }

cluster() {
  [[ -e $KUBE/admin.conf && -e $KUBE/manifests/kube-apiserver.yaml ]] ||
    fail "This host is no master of a kubeadm cluster: it lacks $KUBE/admin.conf or $KUBE/manifests/kube-apiserver.yaml."
  hash kubeadm kubectl 2>/dev/null || fail "kubeadm or kubectl is not in $PATH."
  openssl x509 -noout -checkend 0 -in "$PKI/apiserver.crt" >/dev/null ||
    fail "The API server's certificate has expired. Run kubeadm certs renew all on each master, and restart its static pods."
  say kubeletSubject try openssl x509 -noout -subject -in /var/lib/kubelet/pki/kubelet-client-current.pem
  say nodes get /api/v1/nodes
  say pods get /api/v1/namespaces/kube-system/pods
  say daemonSets get /apis/apps/v1/daemonsets
  say kubeadm config_map kubeadm-config
  say kubelet config_map kubelet-config
  say kubeProxy config_map kube-proxy
  say defaults kubeadm config print init-defaults --component-configs KubeletConfiguration,KubeProxyConfiguration
}

with_name() { echo "$1" && "${@:2}"; }

certificate_in() {
  case $1 in
    *.conf) sed -n 's/^ *client-certificate-data: //p' "$1" | base64 -d ;;
    *) cat "$1" ;;
  esac | openssl x509
}

etcd_call() {
  curl --silent --fail --noproxy '*' --max-time 5 --cacert "$PKI/etcd/ca.crt" --cert "$PKI/etcd/healthcheck-client.crt" \
    --key "$PKI/etcd/healthcheck-client.key" --data "$2" "https://127.0.0.1:2379/v3/$1"
}

master() {
  local file
  # The kubelet runs every file in this folder whose name does not begin with a dot.
  for file in "$KUBE"/manifests/*; do
    if [[ -f $file ]]; then say manifest with_name "$file" cat "$file"; fi
  done
  for file in ca.key sa.key front-proxy-ca.key etcd/ca.key; do
    [[ -e $PKI/$file ]] || say missingKey echo "$PKI/$file"
  done
  say kubeadmVersion try kubeadm version --output short
  say etcdMembers try etcd_call cluster/member/list '{"linearizable":true}'
  say etcdStatus try etcd_call maintenance/status '{}'
}

node() {
  local file pid
  pid=$(systemctl show --value --property MainPID kubelet)
  ((pid > 0)) || fail "Its kubelet does not run."
  say kubeletCommand cat "/proc/$pid/cmdline"
  say kubeletConfiguration cat /var/lib/kubelet/config.yaml
  say managedAs try sed -n 's/^cluster=//p' /var/lib/slipway/claim
  say dropIns try ls "$KUBE/kubelet.conf.d"
  say registries try ls /etc/containerd/certs.d
  for file in "$PKI"/{ca,apiserver{,-{etcd,kubelet}-client},front-proxy-{ca,client},etcd/{ca,server,peer,healthcheck-client}}.crt \
    "$KUBE"/{admin,controller-manager,scheduler,kubelet}.conf /var/lib/kubelet/pki/kubelet-client-current.pem; do
    say certificate with_name "$file" try certificate_in "$file"
  done
  if systemctl is-enabled --quiet slipway-vxlan 2>/dev/null; then say hasTunnel echo yes; fi
  if [[ -e $KUBE/manifests/kube-apiserver.yaml ]]; then master; fi
}

# Tells of a file all that can be told without giving its secrets away.
describe_file() {
  stat --dereference --format %s "$1"
  sha256sum <"$1"
  if grep --quiet EncryptionConfiguration "$1"; then
    try grep --only-matching --max-count 1 -P '^[^#]*?\K\b(identity|aescbc|aesgcm|secretbox|kms)(?="?:)' "$1"
  fi
}

# files PATH...: the first files at or under each path.
files() {
  local path file
  for path in "$@"; do
    try find -L "$(base64 -d <<<"$path")" -xdev -maxdepth 4 -type f | sed -n 1,200p | while IFS= read -r file; do
      say file with_name "$file" describe_file "$file"
    done
  done
}

# render CONFIGURATION [PATCH_FILE PATCH]...: the static pods that this host's kubeadm would write.
render() {
  local configuration=$1 file phase
  shift
  mount -t tmpfs -o mode=700 tmpfs /mnt
  mount --bind -o ro "$KUBE" "$KUBE"
  mkdir /mnt/patches /mnt/rendered
  base64 -d <<<"$configuration" >/mnt/kubeadm.yaml
  while (($# > 1)); do
    base64 -d <<<"$2" >"/mnt/patches/$(base64 -d <<<"$1")"
    shift 2
  done
  # kubeadm would copy the variables for a proxy into the pods.
  for phase in 'control-plane all' 'etcd local'; do
    # shellcheck disable=SC2086
    env --ignore-environment PATH="$PATH" KUBEADM_INIT_DRYRUN_DIR=/mnt/rendered \
      kubeadm init phase $phase --dry-run --config /mnt/kubeadm.yaml >/dev/null
  done
  find /mnt/rendered -name '*.yaml' | while read -r file; do say manifest with_name "$file" cat "$file"; done
}

main() {
  ((EUID == 0)) || fail "The login is not root's."
  # A login script may have printed something, with no line break.
  echo
  case $1 in
    survey-cluster | survey-node | survey-files) "${1#survey-}" "${@:2}" ;;
    # What it mounts and writes is seen by no other process, and ends with it.
    survey-render) env KUBE="$KUBE" unshare --mount bash -euo pipefail -c "$(declare -f)"$'\nrender "$@"' bash "${@:2}" ;;
    *) fail "Unknown verb: $1" ;;
  esac
  echo end=yes
}

main "$@" </dev/null
