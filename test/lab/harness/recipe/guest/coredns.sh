#!/bin/sh
# Usage: start-coredns -conf COREFILE
set -eu

# CoreDNS 1.8.4 does not know the cache's `disable` option, which kubeadm's Corefile uses.
# The pod's root is read-only, which leaves /dev/shm for the edited copy.
sed '/^ *disable /d' "$2" >/dev/shm/Corefile

# A connection that it opened before kube-proxy had written its rules would hang for 30 s.
for _ in $(seq 15); do
  if timeout 1 nc "$KUBERNETES_SERVICE_HOST" "$KUBERNETES_SERVICE_PORT" </dev/null; then break; fi
done

exec coredns -conf /dev/shm/Corefile
