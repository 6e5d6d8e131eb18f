#!/bin/bash
# Fetches the programs that Debian 12 lacks, or has only in too old a version.
set -euo pipefail

from_conda() {
  micromamba create --yes --no-deps --override-channels --channel conda-forge \
    --root-prefix "$WORK/mamba" --prefix "$WORK/$1" "${@:2}"
}

from_debian() {
  bash "$RECIPE/debian.sh" --variant=extract --include="$2" "$1" "$WORK/$1"
}

# Or micromamba would list these short-lived prefixes in the user's home folder.
export MAMBA_REGISTER_ENVS=false

for version in $KUBERNETES_VERSIONS; do
  from_conda "kubernetes-$version" kubernetes-{server,node,client}="$version"
done
from_conda addons coredns=1.8.4 cni-plugins="$CNI_VERSION"
from_conda helm kubernetes-helm="$HELM_VERSION"
from_debian trixie etcd-server,etcd-client
# No released Debian has containerd 2, or a second version of etcd.
from_debian forky containerd,etcd-server,etcd-client
