#!/usr/bin/env bash
# Everything that Slipway does on a host. Run as root: slipway-host.sh VERB [CLUSTER_ID] < input.json > output.json
# Input comes on standard input because it can hold secrets. Diagnostics go to standard error.
set -euo pipefail
shopt -s inherit_errexit
umask 022
export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin LC_ALL=C

readonly STATE=/var/lib/slipway CACHE=/var/cache/slipway LOGS=/var/log/slipway SECRETS=/run/slipway
readonly KEYS=/home/slipway/.ssh/authorized_keys
readonly KUBE=/etc/kubernetes PKI=/etc/kubernetes/pki
readonly SNAPSHOT=$STATE/snapshot.db KUBELET_PKI=/var/lib/kubelet/pki
readonly ENCRYPTION=$PKI/slipway-encryption.yaml
readonly CLAIM=$STATE/claim INHERITED=$STATE/inherited LEDGER=$STATE/ledger CONTAINERD_CONFIG=/etc/containerd/config.toml
readonly PROXY=/etc/slipway/proxy.env
readonly CONTROL_PLANE='^(/usr/local/bin/)?kube-(apiserver|controller-manager|scheduler) '
readonly SHARED_PKI=(ca.crt ca.key sa.pub sa.key front-proxy-ca.crt front-proxy-ca.key etcd/ca.crt etcd/ca.key)

fail() {
  echo "$*" >&2
  exit 1
}

# These two read the JSON input through a pipe, because a here-string can leave its secrets in a temporary file.
query() { printf '%s' "$input" | jq "$@"; }
field() { query --exit-status --raw-output "$1"; }

write_secret() {
  mkdir -p "$(dirname "$1")"
  (umask 077 && cat >"$1")
}

# The worker puts each part in place of its line, and sends the whole as one file.
source parts/jobs.bash
source parts/files.bash
source parts/prepare.bash
source parts/etcd-disk.bash
source parts/scripts.bash
source parts/access.bash
source parts/kubeadm.bash
source parts/update.bash
source parts/patch.bash
source parts/encryption.bash
source parts/certificates.bash
source parts/addons.bash
source parts/etcd.bash
source parts/backup-reader.bash
source parts/balancers.bash
source parts/preflight.bash
source parts/verify.bash

main() {
  local name
  # A host that Slipway did not make may have been given to another cluster since its own last saw it.
  if [[ $1 != --job && ${2:-} ]]; then
    grep --quiet --no-messages --line-regexp --fixed-strings "id=$2" "$CLAIM" || fail "This host is not one of the cluster's."
    ! grep --quiet --no-messages resetting "$STATE/condition" || fail "This host is being taken out of the cluster."
  fi
  mkdir -p "$STATE" "$LOGS"
  install -d -m 700 "$SECRETS"
  if [[ $1 == --job ]]; then
    inside_job "$2" "$3"
    return
  fi
  if [[ $1 == write-snapshot ]]; then
    write_secret "$SNAPSHOT"
    return
  fi
  if [[ $1 == write-backup ]]; then
    write_backup
    return
  fi
  if [[ $1 == --backup-reader ]]; then
    run_backup_reader
    return
  fi
  input=$(cat)
  case $1 in
    ping) echo '{}' ;;
    boot-id) printf '{"bootId":"%s"}\n' "$(boot_id)" ;;
    read-keys) printf '{"content":"%s"}\n' "$(base64 -w0 "$KEYS")" ;;
    write-keys)
      write_keys
      echo '{}'
      ;;
    write-files)
      write_files
      echo '{}'
      ;;
    set-masters)
      field '.addresses | sort[]' >"$STATE/masters.new"
      sync "$STATE/masters.new"
      mv "$STATE/masters.new" "$STATE/masters"
      systemctl start slipway-api-proxy
      echo '{}'
      ;;
    collect-logs) collect_logs ;;
    prepare-plain) run_job prepare prepare_plain 'none failed' ;;
    prepare-inherited) run_job prepare prepare_inherited 'none failed' ;;
    run-once)
      name=$(field '.name | select(test("^[a-z0-9-]{1,40}$"))') || fail "A script's name must be up to 40 of a-z, 0-9 and -."
      run_job "script-$name" run_script 'none failed'
      ;;
    run) report_script ;;
    prepare) run_job prepare prepare 'none failed' ;;
    # cloud-init runs these two. Their jobs wait for it to end, so they must not be waited for.
    prepare-at-boot) start_job prepare prepare none ;;
    download-at-boot) start_job download-at-boot install_programs none ;;
    pull-images)
      start_job pull-images pull_given_images 'none failed succeeded'
      echo '{}'
      ;;
    init) run_job join init none ;;
    restore) run_job join restore none ;;
    join) run_job join join none ;;
    await-job)
      # Without jq, which the job may be installing.
      [[ $input =~ \"name\":\"([a-z0-9-]+)\" ]] || fail "No job was named."
      await_job "${BASH_REMATCH[1]}"
      ;;
    join-state) printf '{"state":"%s"}\n' "$(job_state join)" ;;
    halt-join)
      if [[ $(job_state join) == running ]]; then systemctl stop slipway-join; fi
      echo '{}'
      ;;
    reset-join)
      reset_join
      echo '{}'
      ;;
    download-update) run_job download-update download_update 'none failed succeeded' ;;
    update)
      name=$(id_in_input)
      run_job "update-$name" update 'none failed'
      ;;
    update-state)
      name=$(id_in_input)
      printf '{"state":"%s"}\n' "$(job_state "update-$name")"
      ;;
    download-patches) run_job download-patches download_patches 'none failed succeeded' ;;
    pending-patches) pending_patches ;;
    install-patches) run_job install-patches install_patches 'none failed succeeded' ;;
    reboot) begin_reboot ;;
    store-version) run_job store-version store_version 'none failed succeeded' ;;
    store-settings) run_job store-settings store_settings 'none failed succeeded' ;;
    upgrade-addons) run_job upgrade-addons upgrade_addons 'none failed succeeded' ;;
    apply-addon)
      name=$(field '.job | select(test("^[a-z0-9-]{1,40}$"))') || fail "A job's name must be up to 40 of a-z, 0-9 and -."
      run_job "addon-$name" apply_addon 'none failed succeeded'
      ;;
    stop-control-plane)
      stop_control_plane
      echo '{}'
      ;;
    use-balancer)
      use_balancer
      echo '{}'
      ;;
    crashed-containers) crashed_containers ;;
    capacity) awk -v cpus="$(nproc)" '/^MemTotal:/ { printf "{\"cpus\":%d,\"memoryMiB\":%d}\n", cpus, $2 / 1024 }' /proc/meminfo ;;
    missing-modules) missing_modules ;;
    read-pki) read_pki ;;
    encryption-flag) encryption_flag ;;
    read-encryption-keys) read_encryption_keys ;;
    write-encryption-keys) write_encryption_keys ;;
    encryption-keys-loaded) encryption_keys_loaded ;;
    check-secrets) run_job check-secrets check_secrets 'none failed succeeded' ;;
    stored-secret) stored_secret ;;
    pod-exec) pod_exec ;;
    read-admin-kubeconfig) jq --null-input --rawfile kubeconfig "$KUBE/admin.conf" '{$kubeconfig}' ;;
    api-server) api_server ;;
    verify-kubelets) verify_kubelets ;;
    master-report) master_report ;;
    inspect-release) inspect_release ;;
    certificates) certificates ;;
    issue-kubelet-kubeconfig) issue_kubelet_kubeconfig ;;
    renew-certificates) run_job renew renew_certificates 'none failed succeeded' ;;
    read-snapshot) read_snapshot ;;
    read-database) read_database ;;
    open-backup)
      open_backup
      echo '{}'
      ;;
    backup-state) backup_state ;;
    read-backup) read_backup ;;
    close-backup)
      close_backup
      echo '{}'
      ;;
    etcd-database) etcd_database ;;
    etcd-serves) etcd_serves ;;
    etcd-members) etcd_members ;;
    etcd-space) etcd_space ;;
    etcd-compact) run_job etcd-compact etcd_compact 'none failed succeeded' ;;
    etcd-defragment) run_job etcd-defragment etcd_defragment 'none failed succeeded' ;;
    etcd-disarm) etcd_disarm ;;
    open-connections) open_connections ;;
    etcd-remove) etcd_call cluster/member/remove "$(query '{ID: .id}')" ;;
    etcd-move-leader) etcd_call maintenance/transfer-leadership "$(query '{targetID: .id}')" ;;
    *) fail "Unknown verb: $1" ;;
  esac
}

main "$@"
