// A worker with a flavor of its own, for cache.yaml: SLIPWAY_TASK_QUEUE=memcached node own-flavor.mjs
import { runWorker } from 'slipway/worker';

const INSTALL = `
apt-get -qq -o DPkg::Lock::Timeout=600 install memcached
printf '%s\\n' "-m $MEGABYTES" "-l $SLIPWAY_ADDRESS" '-u memcache' > /etc/memcached.conf
systemctl restart memcached
`;

/** @type {import('slipway/worker').FlavorDefinition} */
const memcached = {
  name: 'memcached',
  counts: {
    small: { masters: 1, agents: 1 },
    normal: { masters: 1, agents: 3 },
    large: { masters: 1, agents: 9 },
  },
  configure: (host) =>
    host.runOnce('install', INSTALL, { MEGABYTES: String(host.settings.megabytes ?? 1024) }),
  async validate(host) {
    const { code, output } = await host.run('systemctl is-active memcached');
    return code === 0 ? undefined : `memcached is ${output.trim()}`;
  },
  unconfigure: (host) => host.runOnce('stop', 'systemctl stop memcached'),
};

await runWorker({ flavors: [memcached] });
