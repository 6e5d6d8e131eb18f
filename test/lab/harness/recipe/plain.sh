#!/bin/bash
# Minimal installations of Debian 12 and 13, as people have them: no cloud-init, curl, jq or iptables.
set -euo pipefail
# shellcheck source=system.bash
source "$RECIPE/system.bash"

for suite in bookworm trixie; do
  build_system "$suite" "$OUT/plain-$suite" "apt-$suite" \
    'systemd systemd-sysv dbus openssh-server sudo iproute2 kmod procps mount' \
    'jq curl openssl ca-certificates iptables conntrack haproxy'
  chroot . useradd --create-home --shell /bin/bash ops
  echo 'ops ALL=(ALL) NOPASSWD:ALL' >etc/sudoers.d/ops
  # Debian 13's systemd would otherwise ask about a locale on the console.
  chroot . systemctl mask systemd-firstboot.service
  chroot . systemctl disable ssh.socket
done
