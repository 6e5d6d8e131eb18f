# A master's disk for etcd.

find_etcd_disk() {
  local device
  for _ in {1..60}; do
    for device in $(field '.etcdDisk.devices[]'); do
      if [[ -b $device ]]; then
        echo "$device"
        return
      fi
    done
    sleep 1
  done
  fail "The disk for etcd is not at $(field '.etcdDisk.devices | join(" or ")'). Use an image that makes one of these links, or set masters.etcdDiskGb: 0."
}

# The kubelet requires the mount. Without its data, the first master's etcd would start a new, empty cluster.
mount_etcd_disk() {
  local device folder unit
  device=$(find_etcd_disk)
  folder=$(realpath --canonicalize-missing -- "$(field .etcdDisk.folder)")
  if [[ $(blkid --probe --match-tag LABEL --output value "$device") != slipway-etcd ]]; then
    [[ ! $(wipefs --no-act "$device") ]] || fail "The disk for etcd, $device, is not empty, so it is left as it is."
    mkfs.ext4 -q -L slipway-etcd "$device"
  fi
  unit=$(systemd-escape --path --suffix mount "$folder")
  cat >"/etc/systemd/system/$unit" <<EOF
[Unit]
Before=kubelet.service
[Mount]
What=UUID=$(blkid --probe --match-tag UUID --output value "$device")
Where=${folder//%/%%}
Type=ext4
Options=nofail,noatime
[Install]
RequiredBy=kubelet.service
EOF
  systemctl enable --quiet --now "$unit"
  chmod 700 "$folder"
}
