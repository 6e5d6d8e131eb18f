# Looking at a host.

is_empty() { [[ ! -e $1 || ! $(find "$1/" -mindepth 1 -maxdepth 1 ! -name lost+found -print -quit) ]]; }

# The arguments are the folders that a node would take over, in base64. A cluster without Kubernetes names none.
signs_of_use() {
  local folder program
  if [[ -e /etc/kubernetes/kubelet.conf ]]; then echo 'sign=it has /etc/kubernetes/kubelet.conf'; fi
  for folder in "$@"; do
    folder=$(base64 -d <<<"$folder")
    is_empty "$folder" || echo "sign=$folder is not empty"
  done
  for program in kubelet k3s-server k3s-agent rke2 k0s kubelite ${1:+containerd dockerd crio etcd}; do
    if grep --quiet --no-messages --line-regexp "$program" /proc/[0-9]*/comm; then echo "sign=$program is running"; fi
  done
}

read_claim() {
  if [[ -e $CLAIM ]]; then cat "$CLAIM" "$STATE/owner" "$STATE"/conditio[n]; else signs_of_use "$@"; fi
}

facts() {
  # shellcheck source=/dev/null
  (source /etc/os-release && echo "system=$ID" && echo "release=${VERSION_ID:-}")
  echo "architecture=$(uname -m)"
  if [[ -d /run/systemd/system ]]; then echo systemd=yes; fi
  if [[ -e /sys/fs/cgroup/cgroup.controllers ]]; then echo cgroups=2; else echo cgroups=1; fi
  echo "cpus=$(nproc)"
  awk '/^MemTotal:/ { print "memoryMiB=" int($2 / 1024) } /^SwapTotal:/ { print "swapMiB=" int($2 / 1024) }' /proc/meminfo
  df --block-size 1M --output=avail "$(if [[ -d /var/lib/containerd ]]; then echo /var/lib/containerd; else echo /var/lib; fi)" |
    awk 'NR == 2 { print "freeMiB=" $1 }'
  echo "machineId=$(cat /etc/machine-id 2>/dev/null || true)"
  echo "time=$(date +%s)"
  awk '/32 host LOCAL/ { print "address=" previous } { previous = $2 }' /proc/net/fib_trie | sort --unique
  # The kernel lists ports in hexadecimal, and 0A is the state LISTEN.
  awk 'FNR > 1 && (FILENAME ~ /udp/ || $4 == "0A") { sub(/.*:/, "", $2); print (FILENAME ~ /udp/ ? "udp=" : "tcp=") $2 }' \
    /proc/net/tc[p] /proc/net/tcp[6] /proc/net/ud[p] /proc/net/udp[6] | sort --unique
}

# probe ADDRESS:PORT...: a refusal shows that the way is open, as nothing listens there before the cluster does.
probe() {
  local target said
  for target in "$@"; do
    # shellcheck disable=SC2016
    { said=$(timeout 5 bash -c ': <"/dev/tcp/$0/$1"' "${target%:*}" "${target##*:}" 2>&1) ||
      [[ $said == *refused* ]] || echo "unreachable=$target"; } &
  done
  wait
}
