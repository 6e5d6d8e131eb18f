#!/bin/bash
# Runs one host until its first process ends. Start it in a mount namespace of its own,
# so that its mounts end with it.
# Usage: boot.sh HOST_DIR IMAGE_DIR [LUN...]
set -euo pipefail

dir=$1 image=$2 name=${1##*/}

join_own_cgroups_v1() {
  local controllers current parent
  while IFS=: read -r _ controllers current; do
    controllers=${controllers#name=}
    parent=/sys/fs/cgroup/${controllers:-unified}$current
    [[ -d $parent ]] || continue
    mkdir "$parent/$name"
    if [[ $controllers == cpuset ]]; then
      cat "$parent/cpuset.cpus" >"$parent/$name/cpuset.cpus"
      cat "$parent/cpuset.mems" >"$parent/$name/cpuset.mems"
    fi
    echo $$ >"$parent/$name/cgroup.procs"
  done <<<"$(</proc/$$/cgroup)"
}

# Only the root can both hold processes and hand controllers down, so the host goes there.
join_own_cgroup_v2() {
  sed -E 's/[a-z_]+/+&/g' /sys/fs/cgroup/cgroup.controllers >/sys/fs/cgroup/cgroup.subtree_control
  mkdir "/sys/fs/cgroup/$name"
  echo $$ >"/sys/fs/cgroup/$name/cgroup.procs"
}

if [[ -e /sys/fs/cgroup/cgroup.controllers ]]; then join_own_cgroup_v2; else join_own_cgroups_v1; fi

# `volatile` skips every sync, which would stall all hosts on the shared disk. It wants a fresh work folder.
rm -rf "$dir/work"
mkdir -p "$dir"/{work/root,root,containerd,kubelet,journal,signals}
mount -t overlay overlay -o "volatile,lowerdir=$image,upperdir=$dir/disk,workdir=$dir/work/root" "$dir/root"

# A data disk is a loop device. Its file is on a volatile overlay too, and a process of the host's holds the device,
# which then goes with the host.
disks=()
mkdir -p "$dir"/{data,empty,work/data,disks}
mount -t overlay overlay -o "volatile,lowerdir=$dir/empty,upperdir=$dir/data,workdir=$dir/work/data" "$dir/disks"
for lun in "${@:3}"; do
  truncate --size 4G "$dir/disks/$lun"
  device=$(losetup --find --show "$dir/disks/$lun")
  { (sleep infinity <&9 &); } 9<"$device"
  losetup --detach "$device"
  disks+=("--bind=$device" "--bind=$device:/dev/disk/azure/data/by-lun/$lun")
done

# systemd-nspawn keeps files here, and a killed one does not remove them.
mkdir -p /run/systemd/nspawn
mount -t tmpfs tmpfs /run/systemd/nspawn

export SYSTEMD_SECCOMP=0 SYSTEMD_NSPAWN_API_VFS_WRITABLE=network SYSTEMD_NSPAWN_LOCK=0

# containerd's and the kubelet's folders are plain ones because an overlay cannot be written on an overlay.
exec systemd-nspawn --quiet --register=no --keep-unit --console=read-only \
  --directory="$dir/root" --machine=lab --hostname="$(<"$dir/disk/etc/hostname")" \
  --uuid="$(<"$dir/disk/etc/machine-id")" \
  --network-namespace-path="/run/netns/$name" \
  --capability=all --drop-capability=CAP_SYS_MODULE,CAP_SYS_TIME \
  --resolv-conf=off --timezone=off --link-journal=no \
  --bind=/dev/null:/dev/kmsg "${disks[@]}" \
  --bind="$dir/containerd:/var/lib/containerd" \
  --bind="$dir/kubelet:/var/lib/kubelet" \
  --bind="$dir/journal:/var/log/journal" \
  --bind="$dir/signals:/run/lab" \
  /usr/sbin/lab-init
