# Patching the system's packages, and rebooting.

readonly REBOOT_MARK=$STATE/last-reboot

# A new kernel comes as a new package, which a plain upgrade would hold back.
upgrade_packages() { apt_get --with-new-pkgs "$@" upgrade; }

# A loss of power leaves packages so, and apt then refuses every other task.
is_half_installed() { [[ $(ls -A /var/lib/dpkg/updates) || $(dpkg --audit) ]]; }

download_patches() {
  update_package_lists
  is_half_installed || upgrade_packages --download-only
}

install_patches() {
  await_other_updates
  if is_half_installed; then
    # If another apt holds the lock, that finishes them.
    DEBIAN_FRONTEND=noninteractive dpkg --force-confold --configure --pending || true
    apt_get --fix-broken install
  fi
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
  local plan has_packages=true reboot=false
  if ! is_half_installed; then
    plan=$(apt-get --simulate --with-new-pkgs upgrade)
    grep --quiet '^Inst ' <<<"$plan" || has_packages=false
  fi
  if needs_reboot; then reboot=true; fi
  printf '{"hasPackages":%s,"needsReboot":%s}\n' "$has_packages" "$reboot"
}

begin_reboot() {
  if needs_reboot; then
    if is_master && [[ $(etcd_serves) == *true* ]]; then refuse_unless_etcd_is_whole; fi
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
