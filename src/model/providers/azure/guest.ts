import { stringify } from 'yaml';
import sumBy from 'lodash/sumBy';
import type { BootJob } from '../../cluster/host-files';
import { poolRecord } from '../../cluster/record';
import type { ClusterRecord } from '../../cluster/record';
import { GATEWAY_POOL } from '../../common/names';
import type { HostOnlyEndpoint } from '../../kubernetes/node-defaults';

// What Azure runs inside a VM, and offers to it.

const METADATA_SERVICE = '169.254.169.254';
const WIRE_SERVER = '168.63.129.16';

/**
 * The metadata service hands out the identity's tokens, and the wire server the VM's certificates and the settings of
 * its extensions. The wire server's address also answers DNS and sends the balancers' probes, which must pass.
 * @see https://learn.microsoft.com/en-us/azure/virtual-network/what-is-ip-address-168-63-129-16
 */
export const HOST_ONLY_ENDPOINTS: HostOnlyEndpoint[] = [
  { address: METADATA_SERVICE },
  { address: WIRE_SERVER, port: 80 },
  { address: WIRE_SERVER, port: 32526 },
];

/** Hosts are patched by replacement, and must not upgrade or restart themselves. */
const NO_AUTOMATIC_UPGRADES = {
  path: '/etc/apt/apt.conf.d/99slipway',
  content: 'APT::Periodic::Enable "0";\n',
};

const AGENT_PROXY_FILE = '/etc/systemd/system/walinuxagent.service.d/slipway-proxy.conf';

/** Azure takes 65,535 bytes of custom data, and the rest of it is short. */
const LARGEST_BOOT_JOB = 60_000;

/**
 * Azure's guest agent needs the proxy before Slipway can log in, as it reports the host's SSH key. A job that is
 * too large or fails to start is left to the worker, so it must not fail cloud-init.
 * @see https://github.com/Azure/WALinuxAgent#http-proxy
 */
export function cloudInitFor(record: ClusterRecord, pool: string, job?: BootJob): string {
  const { hostConfiguration } = pool === GATEWAY_POOL ? record.spec : poolRecord(record, pool).template;
  const { url } = hostConfiguration?.proxy ?? {};
  const forAgent = {
    path: AGENT_PROXY_FILE,
    content: `[Service]\nEnvironment=http_proxy=${url} https_proxy=${url} no_proxy=${METADATA_SERVICE},${WIRE_SERVER}\n`,
  };
  const jobs = job && sumBy(job.files, 'gzipBase64.length') <= LARGEST_BOOT_JOB ? [job] : [];
  const jobFiles = jobs
    .flatMap(({ files }) => files)
    .map(({ path, gzipBase64 }) => ({ path, permissions: '0700', encoding: 'gz+b64', content: gzipBase64 }));
  const runcmd = [
    ...(url ? ['systemctl daemon-reload', 'systemctl try-restart --no-block walinuxagent || true'] : []),
    ...jobs.map(({ command }) => `${command} || true`),
  ];
  return `#cloud-config\n${stringify({
    package_update: false,
    package_upgrade: false,
    write_files: [NO_AUTOMATIC_UPGRADES, ...(url ? [forAgent] : []), ...jobFiles],
    ...(runcmd.length > 0 && { runcmd }),
  })}`;
}
