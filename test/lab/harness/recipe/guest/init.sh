#!/bin/bash
# A host's first process: makes the container fit for a kubelet, then becomes systemd.
set -euo pipefail

# Shows this host a value of its own in place of one that belongs to the machine's kernel.
cover() {
  local file=/run/lab-covers/${1##*/}
  mkdir -p "${file%/*}"
  echo "$2" >"$file"
  mount --bind "$file" "$1"
}

# The kubelet insists on these values, and would otherwise try to set them for the whole machine.
cover /proc/sys/vm/overcommit_memory 1
cover /proc/sys/kernel/panic 10
cover /proc/sys/kernel/panic_on_oops 1

if [[ -e /sys/class/dmi/id/product_uuid ]]; then
  cover /sys/class/dmi/id/product_uuid "${container_uuid:?}"
fi

while read -r _ folder type _; do
  if [[ $type == cgroup ]]; then mount -o remount,bind,rw "$folder"; fi
done <<<"$(</proc/mounts)"

mount --make-rshared /
# Debian 13's systemd refuses the first version of cgroups without this.
exec /lib/systemd/systemd SYSTEMD_CGROUP_ENABLE_LEGACY_FORCE=1
