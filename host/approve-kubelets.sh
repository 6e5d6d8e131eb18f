#!/usr/bin/env bash
# Runs on every master, and approves a kubelet's request for a serving certificate if it names only that node and the
# address that Slipway has labelled it with. A Node's own list of addresses is no evidence: its kubelet writes that.
set -euo pipefail
export PATH=/usr/local/bin:/usr/bin:/bin LC_ALL=C HOME=/root KUBECONFIG=/etc/kubernetes/admin.conf

readonly REQUESTS='/apis/certificates.k8s.io/v1/certificatesigningrequests?fieldSelector=spec.signerName=kubernetes.io/kubelet-serving'
readonly ADDRESS_LABEL=slipway.node-restriction.kubernetes.io/address

get() { kubectl --request-timeout 30s get --raw "$1"; }

# In random order, so that the masters share the work.
pending_requests() {
  get "$REQUESTS" | jq --raw-output '.items[] | select(.status.conditions | not) |
    select((.spec.groups | index("system:nodes")) and (.spec.username | test("^system:node:[a-z0-9.-]{1,63}$"))) |
    select(.metadata.name | test("^[a-z0-9-]+$")) |
    "\(.metadata.name) \(.spec.username | ltrimstr("system:node:")) \(.spec.request)"' | shuf
}

# The DER of a subjectAltName with one DNS name and one IPv4 address, in hexadecimal.
alternative_names() {
  local octets
  IFS=. read -ra octets <<<"$2"
  printf '30%02X82%02X%s8704%02X%02X%02X%02X' $((${#1} + 8)) "${#1}" "$(printf '%s' "$1" | basenc --base16 -w0)" "${octets[@]}"
}

# Compares bytes and not openssl's listing, in which a name with a line break could hide the names after it.
names_only() {
  local pem=$1 found
  [[ $pem == "$(openssl req <<<"$pem")" ]] || return 1
  found=$(openssl asn1parse <<<"$pem" | grep --text --after-context 1 ':X509v3 Subject Alternative Name') || return 1
  [[ $(wc -l <<<"$found") == 2 && $found == *"[HEX DUMP]:$(alternative_names "$2" "$3")" ]]
}

main() {
  local name node request address
  local -A refused=()
  while sleep 5; do
    while read -r name node request; do
      [[ ! ${refused[$name]:-} ]] || continue
      address=$(get "/api/v1/nodes/$node" | jq --exit-status --raw-output --arg key "$ADDRESS_LABEL" '.metadata.labels[$key]') || continue
      if names_only "$(base64 -d <<<"$request")" "$node" "$address"; then
        kubectl --request-timeout 30s certificate approve "$name" || true
      else
        echo "Request $name is left pending: it does not name just $node and $address."
        refused[$name]=1
      fi
    done < <(pending_requests)
  done
}

main
