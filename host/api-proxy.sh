#!/usr/bin/env bash
# Runs on every node of a cluster that has no load balancer, as api-proxy.sh ENDPOINT OWN_ADDRESS [once], and sends the
# node's connections for the API to a master that is ready. The kernel carries them, and goes on while this is down.
set -euo pipefail
shopt -s inherit_errexit
export PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin LC_ALL=C

readonly ENDPOINT=$1 OWN_ADDRESS=$2 PORT=6443 CHAIN=SLIPWAY-API
# A worker writes this list when a master joins. For a host that was away then, it is also read from the cluster.
readonly MASTERS=/var/lib/slipway/masters
readonly AUTHORITY=/etc/kubernetes/pki/ca.crt CLIENT=/var/lib/kubelet/pki/kubelet-client-current.pem

# ask MASTER PATH OPTION...: the authority tells the cluster's master from whatever has taken over its address.
ask() {
  local trust=(--insecure)
  if [[ -e $AUTHORITY ]]; then trust=(--cacert "$AUTHORITY"); fi
  curl --silent --noproxy '*' "${trust[@]}" --connect-to "::$1:$PORT" "${@:3}" "https://$ENDPOINT:$PORT$2"
}

# Prints 000 for a master that does not answer.
status_of() { ask "$1" /readyz --max-time 2 --output /dev/null --write-out '%{http_code}' || true; }

# An API server that admits no anonymous caller says only that it is there.
is_ready() { [[ $(status_of "$1") =~ ^(200|401|403)$ ]]; }

is_listed() { grep --quiet --line-regexp --fixed-strings "$1" "$MASTERS"; }

is_master() { is_listed "$OWN_ADDRESS"; }

point_to() {
  local device
  device=$(ip -oneline -4 address show to "$OWN_ADDRESS" | awk 'NR == 1 { print $2 }')
  ip route replace "$ENDPOINT" dev "$device" src "$OWN_ADDRESS"
  printf '%s\n' '*nat' ":$CHAIN - [0:0]" "-A $CHAIN -p tcp -j DNAT --to-destination $1:$PORT" COMMIT |
    iptables-restore --wait --noflush
  iptables -w -t nat -C OUTPUT -d "$ENDPOINT" -p tcp --dport "$PORT" -j "$CHAIN" 2>/dev/null ||
    iptables -w -t nat -I OUTPUT -d "$ENDPOINT" -p tcp --dport "$PORT" -j "$CHAIN"
}

# A master prefers itself. Any other node stays where it is, and picks at random when it must move.
choose() {
  local master
  for master in $(if is_master; then echo "$OWN_ADDRESS"; fi) $current $(shuf "$MASTERS"); do
    if is_listed "$master" && is_ready "$master"; then
      echo "$master"
      return
    fi
  done
  if is_master; then echo "$OWN_ADDRESS"; elif is_listed "$current"; then echo "$current"; else head -n 1 "$MASTERS"; fi
}

move_if_needed() {
  local next
  next=$(choose)
  [[ $next && $next != "$current" ]] || return 0
  echo "The API is now reached at $next."
  point_to "$next"
  # A master that has lost power closes no connection, and its clients would wait for minutes. One that is no longer
  # listed may be from before a restore.
  if [[ $current ]] && { ! is_listed "$current" || [[ $(status_of "$current") == 000 ]]; }; then
    conntrack --delete --orig-dst "$ENDPOINT" --reply-src "$current" >/dev/null 2>&1 || true
  fi
  current=$next
}

learn_masters() {
  local found
  found=$(ask "$current" '/api/v1/nodes?resourceVersion=0&labelSelector=node-role.kubernetes.io/control-plane' \
    --fail --max-time 5 --cert "$CLIENT" |
    jq --raw-output '.items[].metadata.labels["slipway.node-restriction.kubernetes.io/address"] // empty' |
    grep -E '^[0-9]+(\.[0-9]+){3}$' | sort) || return 0
  # A master that is still joining has no label yet.
  if [[ $found == "$(<"$MASTERS")" ]] || ! grep --quiet --line-regexp --fixed-strings "$current" <<<"$found"; then return; fi
  echo "$found" >"$MASTERS.learnt" && sync "$MASTERS.learnt" && mv "$MASTERS.learnt" "$MASTERS"
}

current=$(iptables -w -t nat -S "$CHAIN" 2>/dev/null | sed -nE 's/.*--to-destination ([0-9.]+).*/\1/p' || true)
move_if_needed
[[ ${3:-} != once ]] || exit 0
for ((round = 0; ; round++)); do
  if ((round % 10 == 0)); then
    # This also puts back whatever has been removed from the kernel by hand.
    point_to "$current"
    learn_masters
  fi
  sleep 3
  move_if_needed
done
