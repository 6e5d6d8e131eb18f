#!/usr/bin/env bash
# Runs on every node as vxlan.sh NODE, and keeps a tunnel to each other node's pods. It follows the cluster's Nodes, so
# a host that was away catches up by itself. The kernel carries the traffic, and goes on doing so while this is down.
set -euo pipefail
shopt -s inherit_errexit lastpipe
export PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin LC_ALL=C HOME=/root KUBECONFIG=/etc/kubernetes/kubelet.conf

readonly OWN_NAME=$1 DEVICE=slipway-vxlan PORT=8472 HEADER_BYTES=50 CHAIN=SLIPWAY-VXLAN
readonly CNI_TEMPLATE=/etc/containerd/pod-network.template CNI_FILE=/etc/cni/net.d/10-slipway.conflist

# The label is one that a kubelet cannot write, so no node can have another's traffic sent to itself.
# shellcheck disable=SC2016
readonly DESCRIBE='def describe: (.metadata.labels["slipway.node-restriction.kubernetes.io/address"] // "") as $address |
  .metadata.name + if .spec.podCIDR and ($address | test("^[0-9]+(\\.[0-9]+){3}$")) then " \(.spec.podCIDR) \($address)" else "" end;'

# "RANGE ADDRESS" for each node that has both.
declare -A nodes=()

# A range's first address, which no pod gets, is its node's end of the tunnel. The MAC follows from it.
set_end_and_mac() {
  local octets
  end=${1%/*}
  IFS=. read -ra octets <<<"$end"
  printf -v mac '02:53:%02x:%02x:%02x:%02x' "${octets[@]}"
}

# add_rule TABLE CHAIN RULE...
add_rule() { iptables -w -t "$1" -C "${@:2}" 2>/dev/null || iptables -w -t "$1" -A "${@:2}"; }

# Whoever can send to a tunnel can reach its pods under any address. So a flow's first packet must come from a node, and
# a pod may send none, since that would be masqueraded as its node's.
admit_only_nodes() {
  local node
  {
    printf '%s\n' '*mangle' ":$CHAIN - [0:0]" ":$CHAIN-PODS - [0:0]" "-A $CHAIN -m conntrack --ctstatus CONFIRMED -j RETURN"
    for node in "${nodes[@]}"; do printf '%s\n' "-A $CHAIN -s ${node#* } -j RETURN" "-A $CHAIN-PODS -d ${node#* } -j DROP"; done
    printf '%s\n' "-A $CHAIN -j DROP" COMMIT
  } | iptables-restore --wait --noflush
  add_rule mangle INPUT -p udp --dport "$PORT" -j "$CHAIN"
  add_rule mangle FORWARD -p udp --dport "$PORT" -j "$CHAIN-PODS"
}

make_device() {
  local range=$1 address=$2 end mac
  set_end_and_mac "$range"
  mtu=$(ip -json address show | jq --exit-status --arg own "$address" --argjson header "$HEADER_BYTES" \
    'first(.[] | select(any(.addr_info[]; .local == $own))) | .mtu - $header')
  [[ -e /sys/class/net/$DEVICE ]] ||
    ip link add "$DEVICE" address "$mac" type vxlan id 1 local "$address" dstport "$PORT" nolearning
  ip address replace "$end/32" dev "$DEVICE"
  ip link set "$DEVICE" mtu "$mtu" up
  # A pod's reply to the node's own address would not take the tunnel.
  add_rule nat POSTROUTING -o "$DEVICE" -s "$address" -j MASQUERADE
}

route_to_peers() {
  local name range address end mac neighbours='' entries='' routes=''
  local -A wanted=()
  for name in "${!nodes[@]}"; do
    [[ $name != "$OWN_NAME" ]] || continue
    read -r range address <<<"${nodes[$name]}"
    set_end_and_mac "$range"
    wanted[$range]=1
    entries+="fdb replace $mac dev $DEVICE dst $address self permanent"$'\n'
    neighbours+="neigh replace $end lladdr $mac dev $DEVICE nud permanent"$'\n'
    routes+="route replace $range via $end dev $DEVICE onlink"$'\n'
  done
  ip route show dev "$DEVICE" | while read -r range _; do
    [[ ! ${wanted[$range]:-} ]] || continue
    set_end_and_mac "$range"
    entries+="fdb delete $mac dev $DEVICE self"$'\n'
    routes+="route delete $range dev $DEVICE"$'\n'"neigh delete $end dev $DEVICE"$'\n'
  done
  # An entry that is gone already must not hold up the others.
  bridge -force -batch - <<<"$entries" || true
  ip -force -batch - <<<"$neighbours$routes" || true
}

# The node becomes Ready with this file, so it comes last.
configure_pods() {
  mkdir -p "$(dirname "$CNI_FILE")"
  jq --arg range "$1" --argjson mtu "$mtu" '.plugins[0] |= (.mtu = $mtu | .ipam.ranges[0][0].subnet = $range)' \
    "$CNI_TEMPLATE" >"$CNI_FILE.new"
  if cmp --silent "$CNI_FILE.new" "$CNI_FILE"; then rm "$CNI_FILE.new"; else mv "$CNI_FILE.new" "$CNI_FILE"; fi
}

apply() {
  local range address mtu
  [[ ${nodes[$OWN_NAME]:-} ]] || return 0
  read -r range address <<<"${nodes[$OWN_NAME]}"
  admit_only_nodes
  make_device "$range" "$address"
  route_to_peers
  configure_pods "$range"
}

note() { if [[ $2 ]]; then nodes[$1]=$2; else unset "nodes[$1]"; fi; }

# Each round begins with a list, which also puts back whatever has been removed from the kernel by hand.
follow_nodes() {
  local version name place
  nodes=()
  kubectl --request-timeout 60s get --raw /api/v1/nodes |
    jq --raw-output "$DESCRIBE"' .metadata.resourceVersion, (.items[] | describe)' | {
    read -r version
    while read -r name place; do note "$name" "$place"; done
  }
  apply
  kubectl get --raw "/api/v1/nodes?watch=true&resourceVersion=$version&timeoutSeconds=$((600 + RANDOM % 600))" |
    jq --raw-output --unbuffered "$DESCRIBE"' if .type == "ERROR" then empty
      elif .type == "DELETED" then .object.metadata.name else .object | describe end' |
    while read -r name place; do
      [[ ${nodes[$name]:-} != "$place" ]] || continue
      note "$name" "$place"
      apply
    done
}

until [[ -e $KUBECONFIG ]]; do sleep 1; done
while true; do
  follow_nodes
  # An API server that restarts ends many watches at once.
  sleep $((1 + RANDOM % 10))
done
