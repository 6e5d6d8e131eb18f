# kubeadm.

# Azure's internal balancer drops a flow that it maps back to its sender, so a master never uses it.
# https://learn.microsoft.com/en-us/azure/load-balancer/load-balancer-troubleshoot-backend-traffic
use_own_api_server() {
  local port
  [[ $(query '.ownApi | has("balancer")') == true ]] || return 0
  port=$(field .ownApi.port)
  keep_rule own-api nat OUTPUT -p tcp -d "$(field .ownApi.balancer)" --dport "$port" \
    -j DNAT --to-destination "$(field .ownApi.address):$port"
}

is_running() { pgrep -f "^(/usr/local/bin/)?$1 " >/dev/null; }

# Prints the path of the log of a static pod's newest container. The file is named after the restart count.
newest_log() {
  { find /var/log/pods -path "*/kube-system_$1-*/$1/*.log" -printf '%f %p\n' 2>/dev/null || true; } |
    sort -n | tail -n 1 | cut -d ' ' -f 2
}

restarts_of() {
  local log
  log=$(newest_log "$1")
  if [[ $log ]]; then basename "$log" .log; else echo -1; fi
}

own_api_server_is_ready() {
  is_running kube-apiserver && kubectl --kubeconfig "$KUBE/admin.conf" --request-timeout 2s \
    --server "https://$(field .ownApi.address):$(field .ownApi.port)" get --raw /readyz >/dev/null 2>&1
}

# Whether a component's dependency is up: etcd for the API server, and the API server for the others. Until it is,
# the component is expected to exit.
has_what_it_needs() {
  if [[ $1 == kube-apiserver ]]; then
    etcd_curl --max-time 2 --data '{"linearizable":true}' https://127.0.0.1:2379/v3/cluster/member/list
  else
    own_api_server_is_ready
  fi >/dev/null 2>&1
}

# Runs kubeadm on a master, and fails early if a control plane component is crash-looping. kubeadm itself would wait
# four minutes for an API server that cannot start, while this master's etcd member is already a voter. A component
# is crash-looping once its third or later container has exited, having started with its dependency up.
# https://github.com/kubernetes/kubernetes/pull/122529 (kubeadm's timeouts)
watching_control_plane() {
  local kubeadm part restarts steady=0 rounds_after=0
  local -A restarts_when_ready=() rounds_down=()
  kubeadm "$@" &
  kubeadm=$!
  while ((steady < 2 && rounds_after < 60)); do
    sleep 1
    steady=$((steady + 1))
    if kill -0 "$kubeadm" 2>/dev/null; then
      steady=0
    else
      if ((rounds_after++ == 0)); then wait "$kubeadm"; fi
    fi
    for part in kube-apiserver kube-controller-manager kube-scheduler; do
      restarts=$(restarts_of "$part")
      if is_running "$part"; then
        rounds_down[$part]=0
        continue
      fi
      steady=0
      if [[ ! ${restarts_when_ready[$part]:-} ]]; then
        if ((restarts >= 0)) && has_what_it_needs "$part"; then restarts_when_ready[$part]=$restarts; fi
      elif ((restarts > restarts_when_ready[$part] && restarts >= 2 && ++rounds_down[$part] >= 3)); then
        fail "$part keeps exiting."
      fi
    done
  done
}

crashed_containers() {
  local part log
  for part in etcd kube-apiserver kube-controller-manager kube-scheduler; do
    log=$(newest_log "$part")
    if [[ $log && -e $KUBE/manifests/$part.yaml ]] && ! is_running "$part"; then
      printf '{"name":"%s","log":"%s"}\n' "$part" "$(tail -n 8 "$log" | cut -d ' ' -f 4- | base64 -w0)"
    fi
  done | jq --slurp '{containers: .}'
}

# The rules are in the mangle table, which comes before whatever kube-proxy or a pod network accepts.
keep_pods_from_host_only_endpoints() {
  local address port
  query --raw-output '.hostOnly[] | "\(.address) \(.port // "")"' | while read -r address port; do
    keep_rule "host-only-$address${port:+-$port}" mangle FORWARD -d "$address" ${port:+-p tcp --dport "$port"} -j DROP
  done
}

# These come with the join and not with `prepare`, which an earlier release may have run.
apply_node_defaults() {
  write_files
  write_patches
  start_node_services
}

start_node_services() {
  local service
  load_sysctls
  keep_pods_from_host_only_endpoints
  systemctl daemon-reload
  systemctl restart containerd
  for service in slipway-api-proxy slipway-approve-kubelets slipway-vxlan; do
    [[ -e /etc/systemd/system/$service.service ]] || continue
    systemctl enable --quiet "$service"
    systemctl restart "$service"
  done
}

# kubeadm applies every file in this folder to the static pod that it is named after.
write_patches() {
  local name
  rm -rf "$SECRETS/patches"
  mkdir -p "$SECRETS/patches"
  for name in $(query --raw-output '.patches // {} | keys[]'); do query ".patches[\"$name\"]" >"$SECRETS/patches/$name"; done
}

store_given_keys() {
  if field "$1" >/dev/null; then store_encryption_keys "$1"; fi
}

init() {
  apply_node_defaults
  store_given_keys .encryption
  field .config | write_secret "$SECRETS/$job.yaml"
  use_own_api_server
  watching_control_plane init --config "$SECRETS/$job.yaml" --skip-token-print "$@"
}

# The spec's `sharedFiles` are among these under their whole paths, each as its mode and its content in base64.
write_pki() {
  local file mode content
  for file in "${SHARED_PKI[@]}"; do field ".pki[\"$file\"]" | write_secret "$PKI/$file"; done
  query --raw-output '.pki | to_entries[] | select(.key | startswith("/")) | "\(.key) \(.value)"' |
    while read -r file mode content; do
      note_in_ledger "$file" "$STATE/installed"
      printf '%s' "$content" | base64 -d | write_secret "$file"
      chmod "$mode" "$file"
    done
}

# Not every etcd image has etcdutl, so it is downloaded from the etcd release that kubeadm is about to run.
restore() {
  local data release peer name
  name=$(field .etcd.member)
  data=$(field .etcd.dataDir)
  peer=https://$(field .ownApi.address):2380
  field .config | write_secret "$SECRETS/$job.yaml"
  release=v$(kubeadm config images list --config "$SECRETS/$job.yaml" | sed -nE 's|.*/etcd:v?([0-9.]+).*|\1|p')
  download "$(field .etcd.mirror)/$release/etcd-$release-linux-amd64.tar.gz" "$(field .etcd.mirror)/$release/SHA256SUMS" "$CACHE"
  rm -rf "${data:?}/member"
  # Kubelets have seen later revisions than the backup holds. Bumping the revision and marking it compacted makes
  # their watches fail instead of waiting for those revisions. The bump grows by 10,000 a second, faster than a
  # cluster writes, so a second restore ends up at a higher revision than the first.
  # https://etcd.io/docs/v3.6/op-guide/recovery/#restoring-with-revision-bump
  (umask 077 && "$CACHE/etcd-$release-linux-amd64/etcdutl" snapshot restore "$SNAPSHOT" --data-dir "$data" \
    --name "$name" --initial-cluster "$name=$peer" --initial-advertise-peer-urls "$peer" \
    --initial-cluster-token "$name-$(date +%s)" --bump-revision "$(date +%s)0000" --mark-compacted)
  write_pki
  init --ignore-preflight-errors "DirAvailable-${data//\//-}" --skip-phases addon
  # Upload the configuration again: kubeadm has stored the skipped add-ons as disabled, and would never upgrade them.
  # https://github.com/kubernetes/kubernetes/pull/114534
  kubeadm init phase upload-config kubeadm --config "$SECRETS/$job.yaml"
  rm "$SNAPSHOT"
}

join() {
  field .config | write_secret "$SECRETS/$job.yaml"
  field .discovery | write_secret "$SECRETS/discovery.conf"
  apply_node_defaults
  if [[ $(field 'has("pki") | tostring') == true ]]; then
    write_pki
    store_given_keys .encryption
    watching_control_plane join --config "$SECRETS/$job.yaml"
    use_own_api_server
  else
    kubeadm join --config "$SECRETS/$job.yaml"
  fi
}

# Runs the phases that `kubeadm upgrade` would run before a new API server starts, and that `kubeadm join` omits.
store_version() {
  local options=(--config "$SECRETS/$job.yaml" --kubeconfig "$SECRETS/$job.conf")
  field .config | write_secret "$SECRETS/$job.yaml"
  field .adminKubeconfig | write_secret "$SECRETS/$job.conf"
  kubeadm init phase bootstrap-token "${options[@]}" --skip-token-print
  kubeadm init phase upload-config kubeadm "${options[@]}"
}

store_settings() {
  field .config | write_secret "$SECRETS/$job.yaml"
  kubeadm init phase upload-config kubelet --config "$SECRETS/$job.yaml"
  if [[ $(field '.withProxy | tostring') == true ]]; then
    kubeadm init phase addon kube-proxy --config "$SECRETS/$job.yaml"
  fi
}

kube_system() { kubectl --kubeconfig "$KUBE/admin.conf" --request-timeout 30s --namespace kube-system "$@"; }

# Changes only the image. kubeadm's own phase would reset the Deployment, and also a Corefile that it takes for its own,
# as it does one that only forwards to another server.
# https://github.com/coredns/corefile-migration/blob/master/migration/versions.go
upgrade_coredns() {
  local present wanted
  field .clusterConfig | write_secret "$SECRETS/$job.conf"
  wanted=$(kubeadm config images list --config "$SECRETS/$job.conf" | sed -n '\|/coredns:|p')
  # A spec can say that the cluster's DNS is not kubeadm's.
  [[ $wanted ]] || return 0
  present=$(kube_system get deployment coredns --output 'jsonpath={.spec.template.spec.containers[?(@.name=="coredns")].image}')
  if [[ $(field '.keepsOwnImage | tostring') == true ]]; then
    [[ ${present%:*} == "${wanted%:*}" ]] || return 0
    printf '%s\n' "$present" "$wanted" | sort --version-sort --check=quiet || return 0
  fi
  kube_system set image deployment/coredns "coredns=$wanted"
}

# Runs the phases that `kubeadm upgrade` would run once every API server has the new version.
upgrade_addons() {
  local addon options=(--config "$SECRETS/$job.yaml")
  field .config | write_secret "$SECRETS/$job.yaml"
  kubeadm upgrade apply phase upload-config all "${options[@]}"
  kubeadm upgrade apply phase bootstrap-token "${options[@]}"
  for addon in $(query --raw-output '.addons[]'); do
    if [[ $addon == coredns ]]; then upgrade_coredns; else kubeadm upgrade apply phase addon "$addon" "${options[@]}"; fi
  done
  kubeadm upgrade apply phase post-upgrade "${options[@]}"
}

reset_join() {
  local data
  data=$(field .etcdDataDir)
  [[ $(job_state join) == failed ]] || fail "Only a host whose join has failed may be reset."
  kubeadm reset --force --skip-phases=remove-etcd-member >&2
  # Remove the redirect to the local API server: the next join must reach the other masters through the balancer.
  if systemctl is-enabled --quiet slipway-own-api 2>/dev/null; then systemctl disable --quiet --now slipway-own-api; fi
  rm -rf "${data:?}/member" /var/log/pods/kube-system_* "$STATE/join.started"
}

stop_control_plane() {
  local component round
  for component in kube-apiserver kube-controller-manager kube-scheduler; do
    if [[ -e $KUBE/manifests/$component.yaml ]]; then mv "$KUBE/manifests/$component.yaml" "$STATE/"; fi
  done
  # With their manifests gone, the kubelet stops the components gracefully. If it is down, signal them directly.
  systemctl is-active --quiet kubelet || pkill -TERM -f "$CONTROL_PLANE" || true
  for round in {1..240}; do
    pgrep -f "$CONTROL_PLANE" >/dev/null || return 0
    # A kubelet that has never reached an API server removes no static pod, so signal the components after a while.
    # The API server comes last, because a second signal would make it exit without finishing its graceful shutdown.
    # https://github.com/kubernetes/kubernetes/issues/116880
    # https://github.com/kubernetes/kubernetes/blob/master/staging/src/k8s.io/apiserver/pkg/server/signal.go
    if ((round == 30)); then pkill -TERM -f '^(/usr/local/bin/)?kube-(controller-manager|scheduler) ' || true; fi
    if ((round == 150)); then pkill -TERM -f "$CONTROL_PLANE" || true; fi
    sleep 0.5
  done
  fail "The API server, controller manager or scheduler has not stopped after two minutes."
}

use_balancer() {
  local server
  server="    server: $(field .server)"
  if systemctl is-enabled --quiet slipway-own-api 2>/dev/null; then systemctl disable --quiet --now slipway-own-api; fi
  if grep --quiet --line-regexp --fixed-strings -- "$server" "$KUBE/kubelet.conf"; then return; fi
  sed -i "s|^ *server: .*|$server|" "$KUBE/kubelet.conf"
  systemctl restart kubelet
}

read_pki() {
  local file files=("${SHARED_PKI[@]}")
  if has_encryption_keys; then files+=("${ENCRYPTION##*/}"); fi
  {
    for file in "${files[@]}"; do jq --null-input --arg name "$file" --rawfile pem "$PKI/$file" '{($name): $pem}'; done
    for file in $(query --raw-output '.sharedFiles[]?'); do
      [[ -f $file ]] || fail "$file is missing. Put it back, or take it out of masters.sharedFiles."
      { stat --dereference --printf '%a ' "$file" && base64 -w0 "$file"; } | jq --raw-input --slurp --arg name "$file" '{($name): .}'
    done
  } | jq --slurp add
}

# The flag is read first: a server that has it and is then ready cannot be the one from before a restart.
api_server() {
  local get=(kubectl --kubeconfig "$KUBE/admin.conf" --server "$(field .url)" --request-timeout 5s get --raw) version
  local verifies=false
  if pgrep -f '^(/usr/local/bin/)?kube-apiserver .*--kubelet-certificate-authority=' >/dev/null; then verifies=true; fi
  if "${get[@]}" /readyz >/dev/null 2>&1 && version=$("${get[@]}" /version); then
    jq --argjson verifiesKubelets "$verifies" '{ready: true, version: .gitVersion, $verifiesKubelets}' <<<"$version"
  else
    echo '{"ready":false}'
  fi
}

# The new manifest is written outside the folder, as the kubelet would run half of one.
verify_kubelets() {
  local manifest=$KUBE/manifests/kube-apiserver.yaml new=$KUBE/kube-apiserver.new
  if ! grep --quiet -- --kubelet-certificate-authority= "$manifest"; then
    sed "/^    - kube-apiserver$/a\\    - --kubelet-certificate-authority=$PKI/ca.crt" "$manifest" | write_secret "$new"
    sync "$new"
    mv "$new" "$manifest"
  fi
  echo '{}'
}
