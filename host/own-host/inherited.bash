# A host that was a node before Slipway took its cluster over.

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

# What is in /etc/kubernetes of a host that was taken over, and is not kubeadm's or Slipway's, is the owner's.
keep_owners_files() {
  local kube=/etc/kubernetes
  give_back "$STATE/ledger"
  rm -rf "$kube"/{{super-,}admin,{bootstrap-,}kubelet,controller-manager,scheduler}.conf "$kube"/{tmp,slipway} \
    "$kube"/manifests/{etcd.yaml,kube-{apiserver,controller-manager,scheduler}.yaml,.kubelet-keep} \
    "$kube"/pki/{{ca,apiserver{,-{etcd,kubelet}-client},front-proxy-{ca,client},etcd/{ca,server,peer,healthcheck-client}}.{crt,key},sa.{key,pub}}
  if [[ -d $kube && $(find "$kube/" ! -type d -print -quit) ]]; then keep_aside "$(realpath "$kube")"; fi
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
