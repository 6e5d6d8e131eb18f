#!/bin/sh
# Usage: start-coredns -conf COREFILE
# CoreDNS 1.8.4 does not know the cache's `disable` option, which kubeadm's Corefile uses.
# The pod's root is read-only, which leaves /dev/shm for the edited copy.
set -eu
sed '/^ *disable /d' "$2" >/dev/shm/Corefile
exec coredns -conf /dev/shm/Corefile
