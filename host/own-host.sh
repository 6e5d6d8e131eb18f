#!/usr/bin/env bash
# Takes a host that exists into a cluster, and gives it back. It comes on standard input and needs no package, so that
# looking at a host leaves nothing there. Run as root: bash -s VERB ARGUMENT... It answers in lines of KEY=VALUE,
# and ends with end=yes.
set -euo pipefail

set_up() {
  shopt -s inherit_errexit nullglob
  umask 022
  export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin LC_ALL=C
  readonly STATE=/var/lib/slipway
  readonly CLAIM=$STATE/claim OWN_FOLDERS=$STATE/own-folders KEPT=/var/lib/slipway-kept
  # Only a host that was taken over has this folder. It has the path of each of Kubernetes' programs.
  readonly INHERITED=$STATE/inherited
}

fail() {
  echo "$*" >&2
  exit 1
}

# The lock is on a folder that every host has, so that taking it leaves no file.
lock() { exec 9</var/lib && flock 9; }

store() { cat >"$1.new" && sync "$1.new" && mv "$1.new" "$1" && sync "$STATE"; }

is_claimed_by() { grep --quiet --no-messages --line-regexp --fixed-strings "id=$1" "$CLAIM"; }

require_claim() { is_claimed_by "$1" || fail "This host is not one of the cluster's."; }

# The worker puts each part in place of its line, and sends the whole as one file.
source own-host/inspect.bash
source own-host/claim.bash
source own-host/inherited.bash
source own-host/reset.bash

main() {
  set_up
  ((EUID == 0)) || fail "The login is not root's."
  # A login script may have printed something, with no line break.
  echo
  case $1 in
    read) read_claim "${@:2}" ;;
    inspect)
      read_claim "${@:2}"
      facts
      what_outlasts_a_reset
      ;;
    reset)
      "$@"
      list_kept
      ;;
    claim) claim prepare_claim "${@:2}" ;;
    take-over) claim prepare_take_over "${@:2}" ;;
    probe | amend | mark | halt | resume | release) "$@" ;;
    *) fail "Unknown verb: $1" ;;
  esac
  echo end=yes
}

main "$@" </dev/null
