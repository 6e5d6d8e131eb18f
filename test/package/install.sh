#!/usr/bin/env bash
# Installs Slipway outside the checkout, and uses it there as a newcomer and as a programmer would.
# With "git", it comes from the last commit by a git URL. Otherwise it comes from npm pack's tarball.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/../.." && pwd)
project=$(mktemp -d)
trap 'rm -rf "$project"' EXIT

if [[ ${1:-} == git ]]; then
  source=git+file://$checkout
else
  source=$project/$(cd "$checkout" && npm pack --silent --pack-destination "$project" | tail -n 1)
fi
cd "$project"
echo '{ "private": true }' >package.json
npm_config_ignore_scripts=false npm install --no-audit --no-fund --prefer-offline "$source" @types/node@20

export NODE_OPTIONS="--require \"$checkout/test/support/network-guard.js\""
npx slipway init
npx slipway validate -f cluster.yaml >/dev/null
test -f node_modules/slipway/schemas/cluster.json

for kind in cts mts; do cp "$checkout/test/package/program.ts" "program.$kind"; done
"$checkout/node_modules/.bin/tsc" --strict --module nodenext --types node --skipLibCheck program.cts program.mts
for program in program.cjs program.mjs; do
  [[ $(node "$program") == 'prod function function' ]]
done

npx slipway demo </dev/null
echo "Installed from $(basename "$source"): the demo ran, and the library works from CommonJS and ES modules."
