# Halting a node, and giving its host back as it was.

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
