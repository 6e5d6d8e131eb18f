#!/bin/bash
# Builds the hosts' root file system and the mirror's content.
# Usage: build.sh OUT MIRROR_URL RESOLVER_ADDRESS
set -euo pipefail
umask 022

export OUT=$1 MIRROR_URL=$2 RESOLVER_ADDRESS=$3
export ROOT=$OUT/root MIRROR=$OUT/mirror WORK=$OUT/work
export KUBERNETES_VERSIONS='1.31.4 1.32.2 1.32.3 1.33.4 1.34.3' CNI_VERSION=1.3.0 HELM_VERSION=3.19.0 ETCD_IMAGE_TAG=3.5.16-0
RECIPE=$(dirname "$(realpath "$0")")
export RECIPE

run_step() {
  bash "$RECIPE/$1.sh" >"$OUT/$1.log" 2>&1 && return
  echo "The step '$1' failed. $OUT/$1.log ends:" >&2
  tail -n 25 "$OUT/$1.log" >&2
  return 1
}

in_parallel() {
  local step
  for step; do run_step "$step" & done
  for step; do wait -n; done
}

mkdir -p "$MIRROR" "$WORK"
in_parallel root plain fetch
in_parallel releases images
rm -rf "$WORK"
