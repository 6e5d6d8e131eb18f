# Patching the system's packages, and rebooting.

readonly REBOOT_MARK=$STATE/last-reboot

# A new kernel comes as a new package, which a plain upgrade would hold back.
upgrade_packages() { apt_get --with-new-pkgs "$@" upgrade; }

download_patches() {
  update_package_lists
  upgrade_packages --download-only
}

install_patches() {
  await_other_updates
  # A loss of power can have left packages half installed. If another apt holds the lock, that finishes them.
  DEBIAN_FRONTEND=noninteractive dpkg --force-confold --configure --pending || true
  upgrade_packages
}

# Only Ubuntu always writes the first file. A process that maps a deleted library still runs the code that was patched.
is_reboot_required() {
  [[ -e /run/reboot-required ]] ||
    [[ $(find /boot -maxdepth 1 -name 'vmlinuz-*' -newerct "$(uptime --since)" 2>/dev/null) ]] ||
    grep --quiet --no-messages -E ' /(usr/)?lib/\S+\.so\S* \(deleted\)$' /proc/[0-9]*/maps
}

boot_id() { cat /proc/sys/kernel/random/boot_id; }

# The mark holds the operation that last asked for a reboot, and the boot in which it did.
needs_reboot() {
  local id='' boot=''
  if [[ -e $REBOOT_MARK ]]; then read -r id boot <"$REBOOT_MARK"; fi
  if [[ $id == "$(id_in_input)" ]]; then
    [[ $boot == "$(boot_id)" ]]
  else
    [[ $input == *'"reboot":"always"'* ]] || { [[ $input != *'"reboot":"never"'* ]] && is_reboot_required; }
  fi
}

# Without jq, which a gateway lacks.
pending_patches() {
  local plan packages reboot=false
  plan=$(apt-get --simulate --with-new-pkgs upgrade)
  packages=$(grep -cE '^(Inst|Conf) ' <<<"$plan") || true
  if needs_reboot; then reboot=true; fi
  printf '{"hasPackages":%s,"needsReboot":%s}\n' "$( ((packages > 0)) && echo true || echo false)" "$reboot"
}

begin_reboot() {
  if needs_reboot; then
    echo "$(id_in_input) $(boot_id)" >"$REBOOT_MARK" && sync "$REBOOT_MARK"
    start_job reboot shut_down 'none failed succeeded'
  fi
  printf '{"bootId":"%s"}\n' "$(cut -d ' ' -f 2 "$REBOOT_MARK")"
}

shut_down() {
  local running
  # Let the worker get its answer first.
  sleep 1
  if is_master; then
    # The API server must end before etcd does, or its clients' requests would hang.
    systemctl stop kubelet
    mapfile -t running < <(pgrep -f "$CONTROL_PLANE")
    terminate "${running[@]}" || true
  fi
  systemctl reboot
}
