# The keys that encrypt Secrets.

# Also true if the API server needs the file and it is lost. Reading it then fails, where leaving it out would make a
# backup that nobody can read.
has_encryption_keys() { [[ -e $ENCRYPTION ]] || grep --quiet --no-messages --fixed-strings "=$ENCRYPTION" "$KUBE/manifests/kube-apiserver.yaml"; }

# The comment makes each file differ from the last, so that the API server loads it and says so.
store_encryption_keys() {
  local configuration key
  configuration=$(field "$1" | sed '/^#/d')
  key=$(openssl rand -base64 32)
  printf '# Written by Slipway at %s\n%s\n' "$(date --utc +%FT%T.%NZ)" "${configuration/@NEW_KEY@/$key}" |
    write_secret "$ENCRYPTION.new"
  sync "$ENCRYPTION.new"
  mv "$ENCRYPTION.new" "$ENCRYPTION"
  sync "$PKI"
}

# A master that is leaving has its manifest in the second place.
encryption_flag() {
  local manifest=$KUBE/manifests/kube-apiserver.yaml
  [[ -e $manifest ]] || manifest=$STATE/kube-apiserver.yaml
  sed -nE "s/^ *- *[\"']?--encryption-provider-config=([^\"'[:space:]]+).*/\\1/p" "$manifest" |
    jq --raw-input --null-input '[inputs | {file: .}] | last // {}'
}

read_encryption_keys() {
  if has_encryption_keys; then jq --null-input --rawfile configuration "$ENCRYPTION" '{$configuration}'; else echo '{}'; fi
}

write_encryption_keys() {
  exec 9>"$SECRETS/encryption.lock" && flock 9
  [[ $(field .replaces) == "$(<"$ENCRYPTION")" ]] || fail "$ENCRYPTION has changed since it was read."
  store_encryption_keys .configuration
  echo '{}'
}

# An API server has the file if it started, or last reloaded, after that was written.
encryption_keys_loaded() {
  local metrics
  if ! is_running kube-apiserver; then
    echo '{"loaded":true}'
    return
  fi
  metrics=$(kubectl --kubeconfig "$KUBE/admin.conf" --server "$(field .url)" --request-timeout 10s get --raw /metrics |
    grep -E '^(process_start_time_seconds |apiserver_encryption_config_controller_automatic_reload_last_timestamp_seconds.*status="success")') || true
  awk -v written="$(date --reference "$ENCRYPTION" +%s.%N)" '
    $NF + 0 > written + 0 { loaded = 1 }
    END { printf "{\"loaded\":%s}\n", loaded ? "true" : "false" }' <<<"$metrics"
}

secrets_root() {
  local prefix
  prefix=$(sed -n 's/^ *- --etcd-prefix=//p' "$KUBE/manifests/kube-apiserver.yaml" | tail -n 1)
  tr -s / <<<"/${prefix:-registry}/secrets"
}

# Reads etcd a page at a time, in the order of its keys. A key with a zero byte added is the next possible one.
check_secrets() {
  local root from end page others
  root=$(secrets_root)
  from=$(printf '%s/' "$root" | base64 -w0)
  end=$(printf '%s0' "$root" | base64 -w0)
  while [[ $from ]]; do
    page=$(etcd_curl --max-time 60 --data "{\"key\":\"$from\",\"range_end\":\"$end\",\"limit\":100}" https://127.0.0.1:2379/v3/kv/range |
      jq --arg prefix "k8s:enc:secretbox:v1:$(field .key):" '{
        others: [.kvs[]? | select(.value[:88] | @base64d | startswith($prefix) | not) | .key | @base64d | split("/")[-2:] | join("/")],
        next: (if .more then (.kvs[-1].key | @base64d) + "\u0000" | @base64 else "" end)
      }')
    others=$(jq --raw-output '.others[:5] | join(", ")' <<<"$page")
    [[ ! $others ]] || fail "Secret $others is not stored under the new key, so the old key stays."
    from=$(jq --raw-output .next <<<"$page")
  done
}
