# Reading another cluster's backup, through an etcd and an API server that run only for that.
#
# The two have a network namespace to themselves, with nothing but a loopback. So no pod reaches them, and they reach
# none of the webhooks or aggregated APIs that the backup names. No controller runs, so nothing acts on its objects.

readonly READER=slipway-backup-reader READER_DATA=$STATE/backup-reader READER_KEYS=$SECRETS/backup-reader
readonly READER_IDLE_MINUTES=10

# systemd removes the data however the unit ends.
open_backup() {
  close_backup
  install -d -m 700 "$READER_DATA" "$READER_KEYS"
  printf '%s' "$input" | write_secret "$READER_KEYS/input.json"
  touch "$READER_DATA/used"
  # If systemd truncated the log, it would do so again for the clean-up, and the cause of a failure would be lost.
  : >"$LOGS/backup-reader.log"
  systemd-run --quiet --collect --unit "$READER" --property KillSignal=SIGKILL --property OOMScoreAdjust=500 \
    --property "ExecStopPost=/bin/rm -rf $READER_DATA $READER_KEYS" \
    --property "StandardOutput=append:$LOGS/backup-reader.log" --property StandardError=inherit \
    unshare --net bash "$0" --backup-reader
}

close_backup() {
  systemctl stop "$READER" 2>/dev/null || ! systemctl is-active --quiet "$READER" || fail "$READER could not be stopped."
  rm -rf "$READER_DATA" "$READER_KEYS"
}

write_backup() {
  systemctl is-active --quiet "$READER" || fail "No backup is being opened."
  (umask 077 && cat >"$READER_DATA/snapshot.partial")
  mv "$READER_DATA/snapshot.partial" "$READER_DATA/snapshot"
}

backup_state() {
  local state=failed
  if systemctl is-active --quiet "$READER"; then
    touch "$READER_DATA/used"
    if [[ -e $READER_KEYS/ready ]]; then state=open; else state=opening; fi
  fi
  printf '{"state":"%s","log":"%s"}\n' "$state" "$(tail -n 15 "$LOGS/backup-reader.log" | base64 -w0)"
}

# The body of a refusal is left out, because it can quote an object.
read_backup() {
  local status
  [[ -e $READER_KEYS/ready ]] || fail "No backup is open."
  touch "$READER_DATA/used"
  page=$(mktemp "$READER_DATA/page.XXXXXX")
  trap 'rm -f "$page"' EXIT
  status=$(nsenter --net --target "$(<"$READER_KEYS/ready")" curl --silent --show-error --globoff --max-time 100 \
    --config "$READER_KEYS/curl" --output "$page" --write-out '%{http_code}' "https://127.0.0.1:6443/$(field '.path | ltrimstr("/")')")
  printf '{"status":%d' "$status"
  if [[ $status == 200 ]]; then printf ',"body":' && cat "$page"; fi
  echo '}'
}

# Prints the folder in /proc of a static pod's process. containerd is asked, because any pod can have a process of that name.
process_of() {
  local containers pid
  containers=$(ctr --namespace k8s.io containers list --quiet \
    "labels.\"io.kubernetes.pod.namespace\"==kube-system,labels.\"io.kubernetes.container.name\"==$1")
  pid=$(ctr --namespace k8s.io tasks list | awk -v containers="$containers" '$3 == "RUNNING" && index(containers, $1) { print $2 }' | head -n 1)
  [[ $pid ]] || fail "$1 is not running on this master."
  echo "/proc/$pid"
}

# start_server NAME ARGUMENT...: runs the program of a static pod under another name, so that no other verb takes it for that pod.
start_server() {
  local process
  process=$(process_of "$1")
  (exec -a "backup-reader-$1" "$process/exe" "${@:2}") >"$READER_DATA/$1.log" 2>&1 &
  servers[$1]=$!
}

# Ends the unit if a server has exited, or if no worker has asked for anything lately.
keep_watch() {
  local name
  for name in "${!servers[@]}"; do
    kill -0 "${servers[$name]}" 2>/dev/null || fail "$(tail -n 5 "$READER_DATA/$name.log" | cut -c -400)"$'\n'"The backup's $name has exited."
  done
  [[ $(find "$READER_DATA" -maxdepth 1 \( -name used -o -name snapshot.partial \) -mmin "-$READER_IDLE_MINUTES") ]] ||
    fail "No worker has read the backup for $READER_IDLE_MINUTES minutes."
  sleep 0.5
}

reader_etcd() { curl --silent --fail --noproxy '*' --max-time 120 --data "$2" "http://127.0.0.1:2379/v3/$1"; }

# An image of etcd 3.5 may lack etcdutl, but its etcdctl can still restore.
start_backup_etcd() {
  local programs tool request
  programs=$(process_of etcd)/root/usr/local/bin
  if [[ -e $programs/etcdutl ]]; then tool=etcdutl; else tool=etcdctl; fi
  "$programs/$tool" snapshot restore "$READER_DATA/snapshot" --data-dir "$READER_DATA/etcd"
  rm "$READER_DATA/snapshot"
  start_server etcd --data-dir "$READER_DATA/etcd" --quota-backend-bytes $((64 << 30)) \
    --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379 --listen-peer-urls http://127.0.0.1:2380
  until reader_etcd cluster/member/list '{"linearizable":true}' >/dev/null; do keep_watch; done
  # The snapshot of a full etcd has its alarm, and an API server that cannot write does not start.
  reader_etcd maintenance/alarm '{"action":"GET"}' | jq --compact-output '.alarms[]? | {action: "DEACTIVATE", memberID, alarm}' |
    while read -r request; do reader_etcd maintenance/alarm "$request" >/dev/null; done
}

# The original may have had an etcd-prefix of its own. With a wrong one, the backup would seem to be empty.
backup_prefix() {
  reader_etcd kv/range '{"key":"AA==","range_end":"AA==","keys_only":true}' | jq --raw-output '
    "/namespaces/kube-system" as $known | [.kvs[]?.key | @base64d | select(endswith($known)) | rtrimstr($known)] |
    min_by(length) // error("The snapshot holds no Kubernetes cluster.")'
}

start_backup_api() {
  local token prefix options=()
  token=$(openssl rand -hex 32)
  prefix=$(backup_prefix)
  printf '%s,slipway,slipway,system:masters\n' "$token" >"$READER_KEYS/tokens"
  # curl reads the token from a file, so that it is on no command line.
  printf 'header = "Authorization: Bearer %s"\ncacert = "%s"\nnoproxy = "*"\n' "$token" "$READER_KEYS/apiserver.crt" >"$READER_KEYS/curl"
  openssl ecparam -name prime256v1 -genkey -noout -out "$READER_KEYS/accounts.key"
  # It serves the same optional APIs as the cluster that is to take the objects.
  mapfile -t options < <(sed -nE 's/^ *- (--(runtime-config|feature-gates)=.*)/\1/p' "$KUBE/manifests/kube-apiserver.yaml")
  if field .encryption.configuration >"$READER_KEYS/encryption.yaml"; then
    options+=("--encryption-provider-config=$READER_KEYS/encryption.yaml")
  elif field .encryption.file >/dev/null; then
    options+=("--encryption-provider-config=$(process_of kube-apiserver)/root$(field .encryption.file)")
  fi
  # Without compaction, a list can be continued however long its pages take to copy.
  start_server kube-apiserver "${options[@]}" --etcd-servers http://127.0.0.1:2379 --etcd-prefix "$prefix" \
    --etcd-compaction-interval 0 --watch-cache=false --enable-priority-and-fairness=false --profiling=false \
    --bind-address 127.0.0.1 --advertise-address 192.0.2.1 --external-hostname localhost --endpoint-reconciler-type none \
    --cert-dir "$READER_KEYS" --token-auth-file "$READER_KEYS/tokens" --anonymous-auth=false --authorization-mode RBAC \
    --disable-admission-plugins MutatingAdmissionWebhook,ValidatingAdmissionWebhook,ValidatingAdmissionPolicy \
    --service-account-issuer https://localhost --service-account-key-file "$READER_KEYS/accounts.key" \
    --service-account-signing-key-file "$READER_KEYS/accounts.key" --service-cluster-ip-range 10.96.0.0/12
  # Its informers never sync if a Secret cannot be decrypted. The worker finds that out by listing them, and says so.
  until curl --silent --fail --max-time 5 --config "$READER_KEYS/curl" 'https://127.0.0.1:6443/readyz?exclude=informer-sync' >/dev/null; do
    keep_watch
  done
}

run_backup_reader() {
  declare -gA servers=()
  umask 077
  input=$(<"$READER_KEYS/input.json")
  ip link set lo up
  until [[ -e $READER_DATA/snapshot ]]; do keep_watch; done
  start_backup_etcd
  start_backup_api
  echo $$ >"$READER_KEYS/pid" && mv "$READER_KEYS/pid" "$READER_KEYS/ready"
  while true; do keep_watch; done
}
