# Preparing a host.

readonly REGISTRIES=/etc/containerd/certs.d

# Only what leaves the network gets the spec's proxy. kubeadm would copy it into the control plane's pods.
with_proxy() {
  local variables=()
  if [[ -e $PROXY ]]; then mapfile -t variables <"$PROXY"; fi
  env "${variables[@]}" "$@"
}

# Retries while the package lists are locked. apt can be told to wait for dpkg's lock, but not for this one.
update_package_lists() {
  local said
  for _ in {1..120}; do
    said=$(with_proxy apt-get -qq -o APT::Update::Error-Mode=any update 2>&1) && return
    [[ $said == *'Could not get lock'* ]] || break
    sleep 5
  done
  fail "$said"
}

# A package keeps a configuration file that the spec has written. Ubuntu's needrestart would restart this very job.
apt_get() {
  with_proxy DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 apt-get -qq -o DPkg::Lock::Timeout=600 \
    -o DPkg::Options::=--force-confold --no-install-recommends --no-remove "$@"
}

install_packages() {
  (($# > 0)) || return 0
  update_package_lists
  if [[ -e $CLAIM ]]; then
    # A simulation would not wait for dpkg's lock.
    apt_get install
    apt_get --quiet=1 --simulate install "$@" | awk '$1 == "Inst" && $3 !~ /^\[/ { print $2 }' >>"$STATE/new-packages"
  fi
  apt_get install "$@"
}

# Loads the files in the order of a boot, so that the spec's values win.
load_sysctls() {
  local file
  for file in /etc/sysctl.d/9?-slipway*.conf; do
    if [[ -e $file ]]; then sysctl --quiet --load "$file"; fi
  done
}

# Exit status 2 means that cloud-init finished with recoverable errors.
# https://cloudinit.readthedocs.io/en/latest/explanation/return_codes.html
await_cloud_init() {
  cloud-init status --wait >/dev/null || [[ $? == 2 ]] || fail "cloud-init failed: $(cloud-init status --long)"
}

# configure_host PROGRAM[:PACKAGE]...: writes the spec's files, and installs these programs and the spec's packages.
configure_host() {
  local program packages=()
  [[ -e $CLAIM ]] || await_cloud_init
  write_files
  if has_file_in /usr/local/share/ca-certificates; then
    command -v update-ca-certificates >/dev/null || install_packages ca-certificates
    update-ca-certificates
  fi
  for program in "$@"; do
    command -v "${program%:*}" >/dev/null || packages+=("${program#*:}")
  done
  install_packages "${packages[@]}"
  mapfile -t packages < <(query --raw-output '.packages[]')
  install_packages "${packages[@]}"
  # A sysctl exists only once its module is loaded.
  if has_file_in /etc/modules-load.d; then systemctl restart systemd-modules-load; fi
}

# Without jq, because this is asked before a host is prepared.
missing_modules() {
  local name missing=()
  while read -r name; do
    modprobe --dry-run --quiet "$name" || missing+=("\"$name\"")
  done < <(grep -oE '[a-z0-9_]+' <<<"${input#*:}")
  (IFS=, && printf '{"names":[%s]}\n' "${missing[*]}")
}

fetch() { with_proxy curl --fail --silent --show-error --location --retry 3 --connect-timeout 20 --speed-limit 1024 --speed-time 60 "$@"; }

download() {
  local url=$1 checksum_url=$2 to=$3 file=$STATE/download expected member
  echo "Downloading $url"
  # A checksum file holds either a bare sum or one line per file, and may be wrapped in a signature.
  expected=$(fetch "$checksum_url" | awk -v name="${url##*/}" '$1 ~ /^[0-9a-f]+$/ && length($1) == 64 && (NF == 1 || $2 == name) { print $1 }')
  fetch --output "$file" "$url"
  [[ $(sha256sum <"$file") == "$expected  -" ]] || fail "$url does not match its checksum, $checksum_url"
  case $url in
    *.tgz | *.tar.gz)
      tar -tzf "$file" | while IFS= read -r member; do [[ $member == */ ]] || note_installed "$to/${member#./}"; done
      mkdir -p "$to"
      tar --no-same-owner --no-overwrite-dir -xzf "$file" -C "$to"
      ;;
    *)
      note_installed "$to"
      install -D -m 755 "$file" "$to"
      ;;
  esac
  rm "$file"
}

downloads_digest() { query --compact-output .downloads | sha256sum | cut -c -16; }

# download_programs [ROOT]
download_programs() {
  local index
  for index in $(field '.downloads | keys[]'); do
    download "$(field ".downloads[$index].url")" "$(field ".downloads[$index].checksumUrl")" "${1:-}$(field ".downloads[$index].to")"
  done
}

choose_pause_image() {
  field .kubeadmConfig | write_secret "$SECRETS/$job.yaml"
  pause_image=$(kubeadm config images list --config "$SECRETS/$job.yaml" | grep '/pause:')
  write_files
}

configure_kernel() {
  local module modules=(overlay br_netfilter nf_conntrack)
  printf '%s\n' "${modules[@]}" >/etc/modules-load.d/slipway.conf
  for module in "${modules[@]}"; do
    [[ -d /sys/module/$module ]] || modprobe "$module"
  done
  printf '%s = 1\n' net.ipv4.ip_forward net.bridge.bridge-nf-call-iptables >/etc/sysctl.d/90-slipway.conf
  load_sysctls
}

# keep_rule NAME TABLE RULE...: installs an iptables rule, with a systemd unit that restores it after every boot.
keep_rule() {
  local name=$1 table=$2 rule
  rule=$(printf '%q ' "${@:3}")
  cat >"/etc/systemd/system/slipway-$name.service" <<EOF
[Unit]
Before=kubelet.service kubepods.slice
[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/bin/sh -c 'iptables -w -t $table -C $rule 2>/dev/null || iptables -w -t $table -A $rule'
ExecStop=-/bin/sh -c 'iptables -w -t $table -D $rule'
[Install]
WantedBy=multi-user.target
EOF
  systemctl enable --quiet --now "slipway-$name"
}

write_units() {
  local drop_in=kubelet.service.d/10-kubeadm.conf
  note_installed /etc/systemd/system/containerd.service
  note_installed /etc/systemd/system/kubelet.service
  cat >/etc/systemd/system/containerd.service <<'EOF'
[Unit]
After=network.target
[Service]
Type=notify
ExecStart=/usr/local/bin/containerd
Delegate=yes
KillMode=process
Restart=always
RestartSec=2
TasksMax=infinity
OOMScoreAdjust=-999
[Install]
WantedBy=multi-user.target
EOF
  cat >/etc/systemd/system/kubelet.service <<'EOF'
[Unit]
Wants=containerd.service
After=containerd.service
StartLimitIntervalSec=0
[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
ExecStart=/usr/local/bin/kubelet --config=/var/lib/kubelet/config.yaml \
  --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf \
  --kubeconfig=/etc/kubernetes/kubelet.conf $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS
Restart=always
RestartSec=2
[Install]
WantedBy=multi-user.target
EOF
  # The drop-in of kubeadm's package would start that package's kubelet. This one hides it, and keeps the owner's flags.
  if [[ -e /usr/lib/systemd/system/$drop_in || -e /etc/systemd/system/$drop_in ]]; then
    note_installed "/etc/systemd/system/$drop_in"
    printf '[Service]\nEnvironmentFile=-/etc/default/kubelet\n' | install -D -m 644 /dev/stdin "/etc/systemd/system/$drop_in"
  fi
  systemctl enable --quiet containerd kubelet
}

# The job that a boot has begun may still be running.
install_programs() {
  local downloaded
  exec 8>"$SECRETS/prepare-programs.lock" && flock 8
  configure_host jq curl openssl iptables conntrack ip:iproute2 pgrep:procps modprobe:kmod update-ca-certificates:ca-certificates
  downloaded=$STATE/downloaded-$(downloads_digest)
  [[ ! -e $downloaded ]] || return 0
  download_programs
  sync --file-system /usr/local
  touch "$downloaded"
}

# This only saves time, as the kubelet pulls whatever is missing.
pull_images() {
  local image
  # With mirrors that are set in any other way, ctr would go past them.
  grep --quiet --no-messages "config_path *= *.$REGISTRIES" "$CONTAINERD_CONFIG" || return 0
  for image in "$@"; do
    with_proxy timeout 120 ctr --namespace k8s.io images pull --hosts-dir "$REGISTRIES" -- "$image" >/dev/null ||
      echo "$image was not pulled ahead."
  done
}

pull_given_images() {
  local images
  mapfile -t images < <(query --raw-output '.images[]')
  pull_images "${images[@]}"
}

# pull_kubeadm_images KUBEADM IS_MASTER
pull_kubeadm_images() {
  local images
  if [[ $2 == true ]]; then
    "$1" config images pull --config "$SECRETS/$job.yaml"
  else
    mapfile -t images < <("$1" config images list --config "$SECRETS/$job.yaml" | grep -E '/(pause|kube-proxy):')
    pull_images "${images[@]}"
  fi
}

prepare() {
  local pods data
  install_programs
  configure_kernel
  choose_pause_image
  mkdir -p "$KUBE/manifests"
  write_units
  if [[ $(query 'has("etcdDisk")') == true ]]; then mount_etcd_disk; fi
  # kubeadm and etcdutl both refuse a folder that is not empty.
  if data=$(field .etcdDataDir) && [[ -d $data/lost+found ]]; then rmdir "$data/lost+found"; fi
  systemctl restart containerd
  # Pod traffic is masqueraded, because the network around the cluster knows only the hosts' addresses.
  if pods=$(field .podCidr); then keep_rule masquerade nat POSTROUTING -s "$pods" '!' -d "$pods" -j MASQUERADE; fi
  pull_kubeadm_images kubeadm "$(field '.controlPlane | tostring')"
}

# A host that is taken over gets only the tools that this script needs.
prepare_inherited() { configure_host jq curl openssl pgrep:procps; }

prepare_plain() {
  configure_host jq
  load_sysctls
}
