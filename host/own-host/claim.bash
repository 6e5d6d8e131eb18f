# Claiming a host, and ending a claim without a reset.

# Notes a folder, and those above it, as ones that were not there before.
note_missing_folders() {
  local folder=$1
  while [[ ! -e $folder ]]; do
    echo "$folder" >>"$STATE/new-folders"
    folder=$(dirname "$folder")
  done
}

# Only a folder that was empty when the host was claimed is emptied when it is given back.
note_own_folders() {
  local folder folders=(/usr/local/lib/slipway /var/cache/slipway /var/log/slipway /run/slipway)
  for folder in "$@"; do folders+=("$(base64 -d <<<"$folder")"); done
  if (($# > 0)); then
    folders+=(/var/log/pods /var/log/containers /var/lib/cni /run/containerd /opt/containerd /usr/libexec/kubernetes)
    folders+=(/root/.kube/cache /root/.cache/helm /root/.config/helm)
  fi
  for folder in "${folders[@]}"; do
    is_empty "$folder" || continue
    note_missing_folders "$folder"
    echo "$folder"
  done | store "$OWN_FOLDERS"
}

prepare_claim() {
  [[ ! $(signs_of_use "$@") ]] || fail "This host is in use: $(signs_of_use "$@" | cut -d = -f 2- | paste -s -d ,)."
  # A takeover that was cut short may have left these.
  end_diversions >/dev/null
  rm -rf "$INHERITED"
  mkdir -p "$STATE"
  note_own_folders "$@"
  if (($# > 0)); then touch "$STATE/has-kubernetes"; fi
}

# claim PREPARE ID CLUSTER DETAILS OWNER GENERATION FOLDER...
claim() {
  local prepare=$1
  shift
  lock
  if [[ ! -e $CLAIM ]]; then
    "$prepare" "${@:6}"
    # For a host that its cluster has given up for dead.
    printf '%s\n' '#!/usr/bin/env bash' 'set -euo pipefail' "$(declare -f)" set_up "reset $1 keep" list_kept |
      install -m 700 /dev/stdin "$STATE/uninstall.sh"
    printf 'owner=%s\ngeneration=%d\n' "$4" "$5" | store "$STATE/owner"
  else
    require_claim "$1"
  fi
  printf 'id=%s\ncluster=%s\ndetails=%s\n' "$1" "$2" "$3" | store "$CLAIM"
}

# amend ID DETAILS
amend() {
  lock
  require_claim "$1"
  { grep --invert-match '^details=' "$CLAIM" && echo "details=$2"; } | store "$CLAIM"
}

# mark ID OWNER GENERATION: a late write must not lower the generation.
mark() {
  lock
  require_claim "$1"
  (($3 < $(sed -n 's/^generation=//p' "$STATE/owner"))) || printf 'owner=%s\ngeneration=%d\n' "$2" "$3" | store "$STATE/owner"
}

# release ID: ends the claim, and leaves all that the node needs. The proxy for the API goes on with its list of masters.
release() {
  lock
  # A takeover that was cut short has left its diversions, and no claim.
  is_claimed_by "$1" || [[ ! -e $CLAIM && -e $INHERITED ]] || return 0
  [[ ! $(systemctl list-units --plain --no-legend --state active 'slipway-update-*') ]] || fail "An update is still running on this host."
  end_diversions
  systemctl disable --quiet slipway-undo-update.service 2>/dev/null || true
  rm -rf /etc/systemd/system/slipway-undo-update.service /usr/local/lib/slipway/host-*.sh /var/cache/slipway /run/slipway /var/log/slipway/*.log
  find "$STATE" -mindepth 1 -maxdepth 1 ! -name claim ! -name owner ! -name masters -exec rm -rf {} +
  rm -f "$CLAIM" "$STATE/owner"
  rmdir "$STATE" /usr/local/lib/slipway /var/log/slipway 2>/dev/null || true
  sync --file-system /var/lib
}
