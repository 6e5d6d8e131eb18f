# Updating a node in place.

readonly UNDO=$STATE/before-update.tar
# The files that downloads, containerd and the kubelet depend on. Any other may be read by a static pod.
readonly HOST_SERVICE_FILES='^/(etc/(apt|containerd|slipway|systemd|kubernetes/kubelet\.conf\.d)|usr/local/share/ca-certificates)/'

# A job of a terminated operation may still be running.
await_other_updates() { exec 8>"$SECRETS/update.lock" && flock 8; }

is_master() { [[ -e $KUBE/manifests/kube-apiserver.yaml ]]; }

staging_folder() { echo "$CACHE/staged-$(downloads_digest)"; }

# Downloads the programs into a tree of their own, so that nothing that runs is touched yet.
stage_programs() {
  local staged
  staged=$(staging_folder)
  [[ ! -e $staged ]] || return 0
  rm -rf "$CACHE"/staged-*
  download_programs "$staged.new"
  mv "$staged.new" "$staged"
}

# Where a program belongs. A host that was taken over keeps each where it had it, and gets no kubectl if it had none.
place_of() {
  if [[ -e $INHERITED/${1##*/} ]]; then
    cat "$INHERITED/${1##*/}"
  elif [[ ! -e $INHERITED || $1 != */kubectl ]]; then
    echo "$1"
  fi
}

# Renames each file into its place, because containerd can start runc or a CNI plugin at any moment.
install_staged() {
  local staged file place
  staged=$(staging_folder)
  find "$staged" -type f "$@" -printf '/%P\n' | while read -r file; do
    place=$(place_of "$file")
    [[ $place ]] || continue
    note_installed "$place"
    mkdir -p "$(dirname "$place")"
    cp --preserve=mode "$staged$file" "$place.new"
    sync "$place.new"
    mv "$place.new" "$place"
  done
}

# kubeadm would start etcd on an empty folder.
refuse_to_move_etcd() {
  local present
  present=$(sed -n 's/^ *- --data-dir=//p' "$KUBE/manifests/etcd.yaml")
  [[ $present == "$(field .controlPlane.etcdDataDir)" ]] ||
    fail "etcd's data is in $present, and cannot be moved in place. Put etcd.local.dataDir back, or replace the masters."
  grep --quiet --extended-regexp "^ *path: *\"?$present/?\"? *\$" "$KUBE/manifests/etcd.yaml" ||
    fail "etcd's pod mounts another folder at $present, and kubeadm would start it without that data. Give the mount and --data-dir that folder's path."
}

download_update() {
  await_other_updates
  stage_programs
  if is_master; then refuse_to_move_etcd; fi
  field .kubeadmConfig | write_secret "$SECRETS/$job.yaml"
  pull_kubeadm_images "$(staging_folder)/usr/local/bin/kubeadm" "$(query 'has("controlPlane")')"
}

pids_of() { pgrep -f "^(/usr/local/bin/)?$1 " || true; }

# Ends processes gracefully. Static pods are then started again, if the kubelet runs.
terminate() {
  local pid
  for pid in "$@"; do kill -TERM "$pid" || true; done
  for pid in "$@"; do timeout 120 tail --pid "$pid" --sleep-interval 0.2 --follow /dev/null; done
}

is_listening_on() { grep --quiet --no-messages --extended-regexp "^ *[0-9]+: [0-9A-F]+:$(printf %04X "$1") [0-9A-F:]+ 0A " /proc/net/tcp{,6}; }

# An API server that has closed its port waits up to a minute for its watches, which never end by themselves. Other
# requests get five seconds, and then a second signal makes it exit. One that has a grace period for watches is left to that.
# https://github.com/kubernetes/kubernetes/blob/master/staging/src/k8s.io/apiserver/pkg/server/signal.go
end_lingering_api_servers() {
  local port pid served='' served_at=0
  port=$(field .ownApi.port)
  while sleep 0.5; do
    pid=$(pids_of kube-apiserver)
    if is_listening_on "$port"; then
      served=$pid served_at=$SECONDS
    elif [[ $pid && $pid == "$served" ]] && ((SECONDS - served_at > 5)); then
      grep --quiet --no-messages shutdown-watch-termination-grace-period "/proc/$pid/cmdline" || kill -TERM "$pid" || true
    fi
  done
}

await_api_server() {
  local deadline=$((SECONDS + $(field .controlPlane.timeoutSeconds)))
  until own_api_server_is_ready; do
    ((SECONDS < deadline)) || fail "The API server has not come back from its restart."
    sleep 1
  done
}

# Keeps the error with which a component has refused to start. Its log is deleted when kubeadm rolls that back.
note_crashes() {
  local part error
  while sleep 2; do
    for part in etcd kube-apiserver kube-controller-manager kube-scheduler; do
      if ! is_running "$part" &&
        error=$(tail -n 8 "$(newest_log "$part")" 2>/dev/null | cut -d ' ' -f 4- | grep -E '^Error: |"command failed"|"level":"fatal"'); then
        printf '%s keeps exiting:\n%s\n' "$part" "$error" >"$SECRETS/$job.crash"
        break
      fi
    done
  done
}

# The worker has checked this too, but that can be minutes ago.
refuse_unless_etcd_is_whole() {
  local unhealthy
  unhealthy=$(etcd_members | jq --raw-output '[.members[] | select(.voting and (.healthy | not)) | .name] | join(", ")')
  [[ ! $unhealthy ]] || fail "This member of etcd is not restarted while $unhealthy is unhealthy."
}

run_kubeadm_upgrade() {
  local object
  field .upgradeConfig | write_secret "$SECRETS/$job.yaml"
  write_patches
  kubeadm upgrade "$(field .command)" --config "$SECRETS/$job.yaml"
  for object in $(query --raw-output '.controlPlane.putBack // {} | keys[]'); do
    kube_system patch "$object" --type merge --patch-file <(query ".controlPlane.putBack[\"$object\"]")
  done
}

update_control_plane() {
  local before
  systemctl is-active --quiet kubelet || fail "The kubelet does not run, so nothing would start the API server again."
  has_encryption_keys || store_given_keys .controlPlane.encryption
  field .kubeadmConfig | write_secret "$SECRETS/$job.yaml"
  # kubeadm's upgrade would renew the certificate with its old names.
  rm -f "$PKI"/apiserver.{crt,key}
  kubeadm init phase certs apiserver --config "$SECRETS/$job.yaml"
  # The restart moves the clients to other masters. Their requests would hang here while etcd restarts.
  # https://kubernetes.io/docs/tasks/administer-cluster/kubeadm/kubeadm-upgrade/#considerations-when-upgrading-etcd
  mapfile -t before < <(pids_of kube-apiserver)
  terminate "${before[@]}"
  await_api_server
  mapfile -t before < <(pids_of 'kube-(controller-manager|scheduler)')
  # kubeadm's upgrade takes the version and the settings from the cluster.
  kubeadm init phase upload-config kubeadm --config "$SECRETS/$job.yaml"
  refuse_unless_etcd_is_whole
  run_kubeadm_upgrade
  # kubeadm restarts only what has a new manifest, but a file that it reads may have changed too.
  mapfile -t before < <(pids_of 'kube-(controller-manager|scheduler)' | grep -Fx -f <(printf '%s\n' "${before[@]}") || true)
  terminate "${before[@]}"
}

# A kubelet checks its settings until its container manager has started, which ends by opening this socket.
# https://github.com/kubernetes/kubernetes/blob/master/pkg/kubelet/cm/container_manager_linux.go
kubelet_starts() {
  local socket=/var/lib/kubelet/device-plugins/kubelet.sock stopped=$SECRETS/kubelet-stopped deadline=$((SECONDS + 8))
  systemctl stop kubelet
  systemctl reset-failed kubelet
  touch "$stopped"
  systemctl start kubelet
  until [[ $socket -nt $stopped ]] || ((SECONDS >= deadline)); do sleep 0.1; done
  sleep 1
  systemctl is-active --quiet kubelet && (($(systemctl show --value --property NRestarts kubelet) == 0))
}

# The last error before its last exit. One that systemd has started since then logs harmless errors too.
kubelet_error() {
  journalctl --unit kubelet --output cat --lines 2000 |
    awk '/^[EF][0-9][0-9][0-9][0-9] / { last = $0 } /Main process exited/ { fatal = last } END { print fatal }'
}

restart_kubelet() {
  kubelet_starts && return
  # A kubelet refuses the state of another policy for CPUs or memory, and asks for it to be deleted after a drain.
  # https://kubernetes.io/docs/tasks/administer-cluster/cpu-management-policies/#changing-the-cpu-manager-policy
  if [[ $(kubelet_error) == *'restore state from checkpoint'* ]]; then
    rm -f /var/lib/kubelet/{cpu,memory}_manager_state
    kubelet_starts && return
  fi
  fail "The kubelet keeps exiting: $(kubelet_error)"
}

# No kubelet may be newer than its API server, so it comes last.
apply_update() {
  local flags=/var/lib/kubelet/kubeadm-flags.env
  [[ -e $INHERITED ]] || pause_image=$(sed -n 's/^ *sandbox_image *= *"\(.*\)"$/\1/p' "$CONTAINERD_CONFIG")
  give_back_dropped_files "$HOST_SERVICE_FILES"
  configure_host
  stage_programs
  install_staged ! -name kubelet
  choose_pause_image
  start_node_services
  if is_master; then update_control_plane; else run_kubeadm_upgrade; fi
  give_back_dropped_files
  install_staged -name kubelet
  # A node of an earlier release has no folder of drop-ins.
  grep --quiet -- --config-dir= "$flags" || sed -i "s|^KUBELET_KUBEADM_ARGS=\"|&--config-dir=$KUBE/kubelet.conf.d |" "$flags"
  restart_kubelet
}

# A host that loses power in the middle could lack the API server's key, and nothing would ask for the job again.
undo_at_boot() {
  cat >/etc/systemd/system/slipway-undo-update.service <<EOF
[Unit]
Description=Put back the files of an update by Slipway that was cut short
ConditionPathExists=$UNDO
Before=containerd.service kubelet.service

[Service]
Type=oneshot
ExecStart=/bin/sh -c 'tar --extract --absolute-names --file $UNDO && sync && rm $UNDO'

[Install]
WantedBy=multi-user.target
EOF
  systemctl enable --quiet slipway-undo-update.service
}

save_settings() {
  local path
  # A job that was killed has left the last settings that worked.
  [[ ! -e $UNDO ]] || return 0
  undo_at_boot
  printf '%s\n' "$(given_paths)" "$(paths_in_ledger)" "$LEDGER" "$PKI"/apiserver.{crt,key} "$(place_of /usr/local/bin/kubelet)" \
    "$(if [[ -e $INHERITED ]]; then place_of /usr/local/bin/kubeadm; fi)" \
    /var/lib/kubelet/{config.yaml,instance-config.yaml,kubeadm-flags.env} |
    while IFS= read -r path; do if exists "$path"; then echo "$path"; fi; done |
    tar --create --absolute-names --verbatim-files-from --files-from - | write_secret "$UNDO.new"
  sync --file-system /etc "$UNDO.new"
  mv "$UNDO.new" "$UNDO"
  sync "$STATE"
}

# kubeadm rolls back the static pods itself. Without this, a bad file could keep a lone master down for good.
put_settings_back() {
  local path
  given_paths | while IFS= read -r path; do if [[ $path =~ $HOST_SERVICE_FILES ]]; then rm -f -- "$path"; fi; done
  tar --extract --absolute-names --file "$UNDO"
  systemctl daemon-reload
  systemctl restart containerd
  (restart_kubelet) 2>/dev/null || true
}

update() {
  local watchers=() status=0
  await_other_updates
  if is_master; then refuse_to_move_etcd; fi
  save_settings
  note_crashes 8>&- &
  watchers+=($!)
  if is_master; then
    end_lingering_api_servers 8>&- &
    watchers+=($!)
  fi
  # Run in the background, because bash would ignore `set -e` inside a function whose status is tested.
  apply_update &
  wait $! || status=$?
  kill "${watchers[@]}"
  if ((status != 0)); then put_settings_back || true; fi
  sync --file-system /etc
  rm "$UNDO"
  # kubeadm copies all of etcd's data at each run. The copy is kept only if etcd may need it.
  if is_master && [[ -e $KUBE/tmp ]] && { ((status == 0)) || [[ $(etcd_serves) == *true* ]]; }; then
    find "$KUBE/tmp" -maxdepth 1 -name 'kubeadm-backup-etcd-*' -cnewer "$STATE/$job.started" -exec rm -rf {} +
  fi
  if ((status == 0)); then rm -rf "$CACHE"/staged-*; elif [[ -e $SECRETS/$job.crash ]]; then cat "$SECRETS/$job.crash"; fi
  return "$status"
}
