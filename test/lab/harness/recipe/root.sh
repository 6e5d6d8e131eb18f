#!/bin/bash
# The stand-in for a stock cloud image, and the Debian packages that must match its libraries.
set -euo pipefail
# shellcheck source=system.bash
source "$RECIPE/system.bash"

packages=(
  systemd systemd-sysv dbus openssh-server sudo cloud-init curl ca-certificates
  iptables iproute2 iputils-ping ethtool kmod procps util-linux mount e2fsprogs tar gzip openssl
)

mkdir -p "$WORK/debs"
# shellcheck disable=SC2016 # mmdebstrap's shell expands the hook.
build_system bookworm "$ROOT" apt "${packages[*]}" 'jq conntrack' \
  'cd "$WORK/debs" && apt-get download runc busybox-static catatonit'

for deb in "$MIRROR"/apt/*.deb "$WORK"/debs/*.deb; do dpkg-deb --extract "$deb" "$WORK/bookworm"; done
install -m 644 "$RECIPE/guest/cloud.yaml" "$ROOT/etc/cloud/cloud.cfg.d/90-lab.cfg"
