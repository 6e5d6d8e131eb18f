#!/usr/bin/env bash
# Takes a host that exists into a cluster, and gives it back. It comes on standard input and needs no package, so that
# looking at a host leaves nothing there. Run as root: bash -s VERB ARGUMENT... It answers in lines of KEY=VALUE,
# and ends with end=yes.
set -euo pipefail

set_up() {
  shopt -s inherit_errexit nullglob
  umask 022
  export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin LC_ALL=C
  readonly STATE=/var/lib/slipway
  readonly CLAIM=$STATE/claim OWN_FOLDERS=$STATE/own-folders KEPT=/var/lib/slipway-kept
  # Only a host that was taken over has this folder. It has the path of each of Kubernetes' programs.
  readonly INHERITED=$STATE/inherited
}

fail() {
  echo "$*" >&2
  exit 1
}

# The lock is on a folder that every host has, so that taking it leaves no file.
lock() { exec 9</var/lib && flock 9; }

store() { cat >"$1.new" && sync "$1.new" && mv "$1.new" "$1" && sync "$STATE"; }

is_claimed_by() { grep --quiet --no-messages --line-regexp --fixed-strings "id=$1" "$CLAIM"; }

require_claim() { is_claimed_by "$1" || fail "This host is not one of the cluster's."; }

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

# Notes a folder, and those above it, as ones that were not there before.
note_missing_folders() {
  local folder=$1
  while [[ ! -e $folder ]]; do
    echo "$folder" >>"$STATE/new-folders"
    folder=$(dirname "$folder")
  done
}

# Only a folder that was empty when the host was claimed is emptied when it is given back.
note_own_folders() {
  local folder folders=(/usr/local/lib/slipway /var/cache/slipway /var/log/slipway /run/slipway)
  for folder in "$@"; do folders+=("$(base64 -d <<<"$folder")"); done
  if (($# > 0)); then
    folders+=(/var/log/pods /var/log/containers /var/lib/cni /run/containerd /opt/containerd /usr/libexec/kubernetes)
    folders+=(/root/.kube/cache /root/.cache/helm /root/.config/helm)
  fi
  for folder in "${folders[@]}"; do
    is_empty "$folder" || continue
    note_missing_folders "$folder"
    echo "$folder"
  done | store "$OWN_FOLDERS"
}

prepare_claim() {
  [[ ! $(signs_of_use "$@") ]] || fail "This host is in use: $(signs_of_use "$@" | cut -d = -f 2- | paste -s -d ,)."
  # A takeover that was cut short may have left these.
  end_diversions >/dev/null
  rm -rf "$INHERITED"
  mkdir -p "$STATE"
  note_own_folders "$@"
  if (($# > 0)); then touch "$STATE/has-kubernetes"; fi
}

# Upgrades replace a program where it is, so that the host keeps its one kubelet, with its unit and its drop-ins.
# The diversion keeps a package from putting an older one back, and the hold keeps a patch from restarting it.
inherit_program() {
  local path package
  path=$(realpath "$2")
  echo "$path" | store "$INHERITED/$1"
  package=$(dpkg-query --search "$path" 2>/dev/null | sed -n '/^local diversion\|^diversion by/!s/:.*//p') || return 0
  echo "$package" | store "$INHERITED/$1.package"
  dpkg-divert --quiet --local --no-rename --add "$path"
  apt-mark hold "$package" >/dev/null
}

prepare_take_over() {
  local kubelet program folder
  kubelet=$(systemctl show --value --property MainPID kubelet)
  [[ -e /etc/kubernetes/kubelet.conf && $kubelet != 0 ]] || fail "This host runs no kubelet."
  mkdir -p "$INHERITED"
  inherit_program kubelet "$(readlink "/proc/$kubelet/exe" | sed 's/ (deleted)$//')"
  for program in kubeadm kubectl; do
    if command -v "$program" >/dev/null; then inherit_program "$program" "$(command -v "$program")"; fi
  done
  note_own_folders
  {
    cat "$OWN_FOLDERS"
    printf '%s\n' /var/log/pods /var/log/containers
    for folder in "$@"; do
      folder=$(base64 -d <<<"$folder")
      echo "$folder"
      if [[ -d $folder/member ]]; then realpath "$folder" >"$INHERITED/etcd"; fi
    done
  } | sed '\|^/var/lib/containerd$|d' | store "$OWN_FOLDERS"
  touch "$STATE"/{has-kubernetes,join.done}
}

# claim PREPARE ID CLUSTER DETAILS OWNER GENERATION FOLDER...
claim() {
  local prepare=$1
  shift
  lock
  if [[ ! -e $CLAIM ]]; then
    "$prepare" "${@:6}"
    # For a host that its cluster has given up for dead.
    printf '%s\n' '#!/usr/bin/env bash' 'set -euo pipefail' "$(declare -f)" set_up "reset $1 keep" list_kept |
      install -m 700 /dev/stdin "$STATE/uninstall.sh"
    printf 'owner=%s\ngeneration=%d\n' "$4" "$5" | store "$STATE/owner"
  else
    require_claim "$1"
  fi
  printf 'id=%s\ncluster=%s\ndetails=%s\n' "$1" "$2" "$3" | store "$CLAIM"
}

# amend ID DETAILS
amend() {
  lock
  require_claim "$1"
  { grep --invert-match '^details=' "$CLAIM" && echo "details=$2"; } | store "$CLAIM"
}

# mark ID OWNER GENERATION: a late write must not lower the generation.
mark() {
  lock
  require_claim "$1"
  (($3 < $(sed -n 's/^generation=//p' "$STATE/owner"))) || printf 'owner=%s\ngeneration=%d\n' "$2" "$3" | store "$STATE/owner"
}

# Containers get half a minute to end by themselves.
stop_kubernetes() {
  # A volume's server may be a pod too.
  timeout 30 sync || true
  systemctl disable --quiet --now kubelet 2>/dev/null || true
  if ! timeout 30 systemctl stop kubepods.slice 2>/dev/null; then
    find /sys/fs/cgroup -path '*/kubepods.slice/*' -name cgroup.procs -exec cat {} + 2>/dev/null |
      sort --unique | xargs --no-run-if-empty kill -KILL 2>/dev/null || true
    systemctl stop kubepods.slice 2>/dev/null || true
  fi
  ! systemctl is-active --quiet kubelet kubepods.slice || fail "The kubelet or its pods have not stopped."
}

halt() {
  lock
  require_claim "$1"
  stop_kubernetes
  echo condition=halted | store "$STATE/condition"
}

resume() {
  lock
  require_claim "$1"
  grep --quiet --no-messages halted "$STATE/condition" || return 0
  systemctl enable --quiet --now kubelet
  rm "$STATE/condition"
}

is_runtime_ours() { [[ ! -e $INHERITED ]] || grep --quiet --line-regexp /var/lib/containerd "$OWN_FOLDERS"; }

# The containerd of a host that was taken over may also serve Docker, or other containers of the owner's.
is_runtime_shared() {
  ! is_runtime_ours && { command -v dockerd >/dev/null || [[ $(ctr namespaces list --quiet 2>/dev/null) != k8s.io ]]; }
}

# What a reset would leave on a host that was taken over, and what would then keep it from joining again.
what_outlasts_a_reset() {
  if is_runtime_shared; then echo 'stays=a containerd that is stopped, or has other users than Kubernetes'; fi
  if [[ -e $INHERITED/etcd ]]; then
    find "$(<"$INHERITED/etcd")" -mindepth 1 -maxdepth 1 ! -name member ! -name lost+found -printf 'stays=%p\n' 2>/dev/null || true
  fi
}

stop_runtime() {
  is_runtime_ours || printf '%s\n' "$(<"$OWN_FOLDERS")" /var/lib/containerd /run/containerd | store "$OWN_FOLDERS"
  systemctl disable --quiet --now containerd 2>/dev/null || true
}

stop_units() {
  local unit
  for unit in /etc/systemd/system/slipway-*.service; do systemctl disable --quiet "${unit##*/}"; done
  systemctl stop 'slipway-*.service'
  [[ -e $STATE/has-kubernetes ]] || return 0
  stop_kubernetes
  is_runtime_shared || stop_runtime
  # containerd's shims outlive it.
  pkill -KILL -f '^\S*containerd-shim\S* -namespace k8s\.io ' || true
  systemctl reset-failed kubelet containerd 2>/dev/null || true
}

mounts_under() {
  local target
  findmnt --raw --noheadings --output TARGET | sort --reverse | while read -r target; do
    printf -v target '%b' "$target"
    if [[ $target == "$1"* ]]; then echo "$target"; fi
  done
}

# A volume whose server has gone, or that is still in use, is only detached.
unmount_under() {
  mounts_under "$1" | while IFS= read -r target; do
    timeout --signal KILL 30 umount --no-canonicalize "$target" 2>/dev/null ||
      umount --no-canonicalize --lazy "$target" 2>/dev/null || true
  done
  [[ ! $(mounts_under "$1") ]] || fail "$(mounts_under "$1" | head -n 1) cannot be unmounted, so nothing in $1 was deleted."
}

# keep_aside FOLDER: a second try finds the same place, where only a whole copy has the final name.
keep_aside() {
  local place
  [[ -e $STATE/kept ]] || date --utc +%Y%m%dT%H%M%SZ | store "$STATE/kept"
  place=$KEPT/$(<"$STATE/kept")/${1##*/}
  [[ ! -e $place ]] || return 0
  install -d -m 700 "${place%/*}"
  # A hard link works only within a mount, as a rename does.
  rm -rf "$place.partial"
  if ! cp --archive --link -T "$1" "$place.partial" 2>/dev/null; then
    rm -rf "$place.partial"
    cp --archive -T "$1" "$place.partial" || { rm -rf "$place.partial" && fail "$1 could not be copied to $KEPT."; }
  fi
  sync --file-system "$KEPT"
  mv "$place.partial" "$place"
}

list_kept() {
  local data
  for data in "$KEPT"/*/{member,pods,kubernetes}; do if [[ -d $data ]]; then echo "kept=$data"; fi; done
}

# What is in /etc/kubernetes of a host that was taken over, and is not kubeadm's or Slipway's, is the owner's.
keep_owners_files() {
  local kube=/etc/kubernetes
  give_back "$STATE/ledger"
  rm -rf "$kube"/{{super-,}admin,{bootstrap-,}kubelet,controller-manager,scheduler}.conf "$kube"/{tmp,slipway} \
    "$kube"/manifests/{etcd.yaml,kube-{apiserver,controller-manager,scheduler}.yaml,.kubelet-keep} \
    "$kube"/pki/{{ca,apiserver{,-{etcd,kubelet}-client},front-proxy-{ca,client},etcd/{ca,server,peer,healthcheck-client}}.{crt,key},sa.{key,pub}}
  if [[ -d $kube && $(find "$kube/" ! -type d -print -quit) ]]; then keep_aside "$(realpath "$kube")"; fi
}

# A volume that is still mounted under the kubelet's folder would be emptied with it.
empty_own_folders() {
  local folder data
  while IFS= read -r folder; do
    [[ -d $folder ]] || continue
    folder=$(realpath "$folder")
    unmount_under "$folder/"
    for data in "$folder"/{member,pods}; do
      if [[ $1 == keep && -d $data ]]; then keep_aside "$data"; fi
    done
    # The owner may have put etcd's data beside other things.
    if [[ -e $INHERITED/etcd && $folder == "$(<"$INHERITED/etcd")" ]]; then
      rm -rf "$folder/member"
      continue
    fi
    find "$folder" -xdev -mindepth 1 ! -path "$folder/lost+found" ! -path "$folder/lost+found/*" -delete
  done <"$OWN_FOLDERS"
}

# delete_chains PROGRAM: the chains of Kubernetes, of its network plugins and of Slipway, with the jumps to them.
delete_chains() {
  local table own='(KUBE|CNI|SLIPWAY)-'
  command -v "$1" >/dev/null || return 0
  for table in $("$1-save" | sed -n 's/^\*//p'); do
    "$1-save" -t "$table" | awk -v own="$own" -v table="$table" '
      $0 ~ "^:" own { chains[substr($1, 2)] }
      $1 == "-A" && $2 !~ "^" own && $0 ~ ("-j " own "|-o slipway-vxlan ") { sub(/^-A/, "-D"); jumps = jumps $0 "\n" }
      END {
        printf "*%s\n%s", table, jumps
        for (chain in chains) print "-F " chain
        for (chain in chains) print "-X " chain
        print "COMMIT"
      }' | "$1-restore" --wait --noflush
  done
}

clear_network() {
  local namespace
  [[ -e $STATE/has-kubernetes ]] || return 0
  for namespace in /run/netns/cni-*; do ip netns delete "${namespace##*/}"; done
  delete_chains iptables
  delete_chains ip6tables || true
  ip link delete slipway-vxlan 2>/dev/null || true
  ip route delete 169.254.64.43 2>/dev/null || true
}

# A ledger has an empty file under `added` for each path that was free, and a copy under `replaced` of each that was not.
give_back() {
  local path
  { find "$1/added" ! -type d -printf '/%P\n' 2>/dev/null || true; } | while IFS= read -r path; do
    rm -f -- "$path" "$1/added$path"
  done
  { find "$1/replaced" ! -type d -printf '/%P\n' 2>/dev/null || true; } | while IFS= read -r path; do
    mkdir -p "$(dirname "$path")"
    mv --force -T -- "$1/replaced$path" "$path"
  done
}

# dpkg keeps a package that another has come to need. None is purged, as that can delete its data.
remove_packages() {
  [[ -s $STATE/new-packages ]] || return 0
  DEBIAN_FRONTEND=noninteractive xargs dpkg --remove <"$STATE/new-packages" >/dev/null 2>&1 || true
}

# The packages stay held: their versions are older than the programs', once the cluster has been upgraded.
end_diversions() {
  local file path
  for file in "$INHERITED"/*.package; do
    path=$(<"${file%.package}")
    dpkg-divert --quiet --local --no-rename --remove "$path"
    rm -f "$path.distrib"
    echo "held=$(<"$file")"
  done
}

# release ID: ends the claim, and leaves all that the node needs. The proxy for the API goes on with its list of masters.
release() {
  lock
  # A takeover that was cut short has left its diversions, and no claim.
  is_claimed_by "$1" || [[ ! -e $CLAIM && -e $INHERITED ]] || return 0
  [[ ! $(systemctl list-units --plain --no-legend --state active 'slipway-update-*') ]] || fail "An update is still running on this host."
  end_diversions
  systemctl disable --quiet slipway-undo-update.service 2>/dev/null || true
  rm -rf /etc/systemd/system/slipway-undo-update.service /usr/local/lib/slipway/host-*.sh /var/cache/slipway /run/slipway /var/log/slipway/*.log
  find "$STATE" -mindepth 1 -maxdepth 1 ! -name claim ! -name owner ! -name masters -exec rm -rf {} +
  rm -f "$CLAIM" "$STATE/owner"
  rmdir "$STATE" /usr/local/lib/slipway /var/log/slipway 2>/dev/null || true
  sync --file-system /var/lib
}

# reset ID keep|discard: the second word is about etcd's data and the pods' folders. The claim goes last.
reset() {
  local has_authorities=false
  lock
  is_claimed_by "$1" || return 0
  echo condition=resetting | store "$STATE/condition"
  stop_units
  if [[ -e $INHERITED ]]; then keep_owners_files; fi
  empty_own_folders "$2"
  clear_network
  if [[ -d $STATE/ledger/added/usr/local/share/ca-certificates ]]; then has_authorities=true; fi
  give_back "$STATE/ledger"
  give_back "$STATE/installed"
  end_diversions
  if "$has_authorities"; then update-ca-certificates --fresh >/dev/null; fi
  rm -f /etc/systemd/system/slipway-*.service /etc/modules-load.d/slipway.conf /etc/sysctl.d/90-slipway.conf
  systemctl daemon-reload
  remove_packages
  { sort --reverse --unique "$STATE/new-folders" 2>/dev/null || true; } | while IFS= read -r folder; do
    rmdir "$folder" 2>/dev/null || true
  done
  rm -rf "$STATE.removed"
  mv "$STATE" "$STATE.removed"
  rm -rf "$STATE.removed"
  sync --file-system /etc /var/lib
}

main() {
  set_up
  ((EUID == 0)) || fail "The login is not root's."
  # A login script may have printed something, with no line break.
  echo
  case $1 in
    read) read_claim "${@:2}" ;;
    inspect)
      read_claim "${@:2}"
      facts
      what_outlasts_a_reset
      ;;
    reset)
      "$@"
      list_kept
      ;;
    claim) claim prepare_claim "${@:2}" ;;
    take-over) claim prepare_take_over "${@:2}" ;;
    probe | amend | mark | halt | resume | release) "$@" ;;
    *) fail "Unknown verb: $1" ;;
  esac
  echo end=yes
}

main "$@" </dev/null
