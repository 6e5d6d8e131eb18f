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

# passes MASTER CHECK: an API server that admits no anonymous caller says only that it is there.
passes() { [[ $(ask "$1" "$2" --max-time 2 --output /dev/null --write-out '%{http_code}') =~ ^(200|401|403)$ ]]; }

# fill_chain TABLE RULE...
fill_chain() {
  printf '%s\n' "*$1" ":$CHAIN - [0:0]" "${@:2}" COMMIT | iptables-restore --wait --noflush
  iptables -w -t "$1" -C OUTPUT -p tcp --dport "$PORT" -j "$CHAIN" 2>/dev/null ||
    iptables -w -t "$1" -I OUTPUT -p tcp --dport "$PORT" -j "$CHAIN"
}

is_listed() { grep --quiet --line-regexp --fixed-strings "$1" "$MASTERS"; }

is_master() { is_listed "$OWN_ADDRESS"; }

point_to() {
  local device
  device=$(ip -oneline -4 address show to "$OWN_ADDRESS" | awk 'NR == 1 { print $2 }')
  ip route replace "$ENDPOINT" dev "$device" src "$OWN_ADDRESS"
  fill_chain nat "-A $CHAIN -d $ENDPOINT -p tcp -j DNAT --to-destination $1:$PORT"
}

# A master prefers itself. Any other node stays where it is, and picks at random when it must move.
choose() {
  local master
  for master in $(if is_master; then echo "$OWN_ADDRESS"; fi) $current $(shuf "$MASTERS"); do
    if is_listed "$master" && passes "$master" /readyz; then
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
  if [[ $current ]]; then former[$current]=1; fi
  unset "former[$next]"
  current=$next
}

# A master that shuts down closes its connections. One that has lost its etcd or its power does not, and a kubelet
# would stay with it until its node counted as dead. One that is no longer listed may be from before a restore.
reset_stranded_connections() {
  local master rules=()
  for master in "${!former[@]}"; do
    if is_listed "$master" && passes "$master" /livez; then continue; fi
    rules+=("-A $CHAIN -d $master -p tcp -m conntrack --ctorigdst $ENDPOINT -j REJECT --reject-with tcp-reset")
  done
  [[ ${rules[*]} == "$resets" ]] || fill_chain filter "${rules[@]}"
  resets=${rules[*]}
}

find_former_masters() {
  local master
  former=()
  for master in $(conntrack --dump --proto tcp --orig-dst "$ENDPOINT" --state ESTABLISHED 2>/dev/null |
    sed -E 's/.* src=([0-9.]+) .*/\1/'); do
    [[ $master == "$current" ]] || former[$master]=1
  done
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

# The masters that this node has moved away from, and may still have connections to.
declare -A former=()
current=$(iptables -w -t nat -S "$CHAIN" 2>/dev/null | sed -nE 's/.*--to-destination ([0-9.]+).*/\1/p' || true)
move_if_needed
[[ ${3:-} != once ]] || exit 0
for ((round = 0; ; round++)); do
  if ((round % 10 == 0)); then
    # This also puts back whatever has been removed from the kernel by hand.
    point_to "$current"
    resets=unknown
    find_former_masters
  fi
  reset_stranded_connections
  if ((round % 10 == 0)); then learn_masters; fi
  sleep 3
  move_if_needed
done
