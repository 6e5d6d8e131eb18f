#!/bin/bash
# mmdebstrap, with those of the machine's apt settings that decide whether an archive can be read.
set -euo pipefail

options=()
while read -r setting; do
  options+=("--aptopt=$setting")
done < <(apt-config dump | grep -iE '^Acquire::(Check-Valid-Until|Check-Date|https?::Proxy)')

exec mmdebstrap --aptopt='Acquire::Retries "3"' "${options[@]}" "$@"
