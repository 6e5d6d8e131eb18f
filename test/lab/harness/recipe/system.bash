# What the hosts' root file systems share.

# build_system SUITE FOLDER REPOSITORY 'INSTALLED' 'OFFERED' [HOOK]: makes a root file system with the installed
# packages, and a repository in the mirror with the offered ones.
build_system() {
  local suite=$1 folder=$2 repository=$3 deb file
  export ARCHIVE=$MIRROR/$repository OFFERED=$5
  mkdir -p "$ARCHIVE/partial"
  # shellcheck disable=SC2016 # mmdebstrap's shell expands the hook.
  bash "$RECIPE/debian.sh" --variant=apt --include="$4" \
    --dpkgopt=force-unsafe-io \
    --dpkgopt='path-exclude=/usr/share/doc/*' \
    --dpkgopt='path-exclude=/usr/share/locale/*' \
    --customize-hook='
      set -e
      export APT_CONFIG="$MMDEBSTRAP_APT_CONFIG"
      apt-get install --yes --download-only --no-install-recommends -o Dir::Cache::Archives="$ARCHIVE" $OFFERED
      '"${6:-}" \
    "$suite" "$folder"

  cd "$ARCHIVE" || return
  rm -rf partial lock
  for deb in *.deb; do
    # apt escapes an epoch's colon with a percent sign, which would need escaping again in a URL.
    file=${deb%%_*}.deb
    mv "$deb" "$file"
    dpkg-deb --field "$file"
    printf 'Filename: %s\nSize: %s\nSHA256: %s\n\n' "$file" "$(stat -c %s "$file")" "$(sha256sum "$file" | cut -c -64)"
  done >Packages

  cd "$folder" || return
  rm -f etc/apt/apt.conf.d/99mmdebstrap etc/apt/sources.list.d/* etc/resolv.conf
  echo "deb [trusted=yes] $MIRROR_URL/$repository ./" >etc/apt/sources.list
  echo "nameserver $RESOLVER_ADDRESS" >etc/resolv.conf

  # Each host gets its own identity.
  rm -f etc/ssh/ssh_host_* etc/hostname etc/machine-id var/lib/dbus/machine-id

  # The kernel is the machine's: its modules are loaded already, and its settings are read-only.
  mkdir -p etc/modprobe.d
  printf 'install %s /bin/true\n' overlay br_netfilter nf_conntrack >etc/modprobe.d/lab.conf
  rm -f usr/lib/sysctl.d/*.conf

  install -m 644 "$RECIPE/guest/lab-ready.service" etc/systemd/system/
  install -m 755 "$RECIPE/guest/init.sh" usr/sbin/lab-init
  chroot . systemctl enable lab-ready.service
  chroot . systemctl mask console-getty.service systemd-logind.service systemd-pstore.service \
    apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer e2scrub_all.timer e2scrub_reap.service fstrim.timer
}
