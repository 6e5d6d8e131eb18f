import { randomUUID } from 'node:crypto';
import fs from 'node:fs/promises';
import path from 'node:path';
import { stringify } from 'yaml';
import { VmPlan } from '../../../../src/simulator/datacenter';

export interface PlainPlan extends VmPlan {
  privateHostKey: string;
}

/** Writes a new host's identity to its empty disk, with its keys or its NoCloud seed. */
export async function seedDisk(disk: string, vm: VmPlan | PlainPlan, address: string): Promise<void> {
  const uuid = randomUUID();
  const files = {
    'etc/machine-id': `${uuid.replaceAll('-', '')}\n`,
    'etc/hostname': `${vm.computerName}\n`,
    // On Azure, the network's DNS answers for a VM's own name.
    'etc/hosts': `127.0.0.1 localhost\n::1 ip6-localhost\n${address} ${vm.computerName}\n`,
    ...('privateHostKey' in vm ? keyFiles(vm) : cloudSeed(vm, uuid)),
  };
  for (const [name, content] of Object.entries(files)) {
    const file = path.join(disk, name);
    await fs.mkdir(path.dirname(file), { recursive: true });
    await fs.writeFile(file, content, { mode: name.endsWith('_key') ? 0o600 : 0o644 });
  }
}

function keyFiles({ adminUsername, authorizedKeys, privateHostKey }: PlainPlan) {
  const home = adminUsername === 'root' ? 'root' : `home/${adminUsername}`;
  return {
    'etc/ssh/ssh_host_ed25519_key': privateHostKey,
    [`${home}/.ssh/authorized_keys`]: `${authorizedKeys.join('\n')}\n`,
  };
}

function cloudSeed(vm: VmPlan, uuid: string) {
  const admin = {
    name: vm.adminUsername,
    shell: '/bin/bash',
    groups: ['adm', 'sudo'],
    sudo: ['ALL=(ALL) NOPASSWD:ALL'],
    lock_passwd: true,
  };
  return {
    'etc/cloud/cloud.cfg.d/91-admin.cfg': toYaml({ system_info: { default_user: admin } }),
    'var/lib/cloud/seed/nocloud/meta-data': toYaml({
      'instance-id': uuid,
      'local-hostname': vm.computerName,
      'public-keys': vm.authorizedKeys,
    }),
    'var/lib/cloud/seed/nocloud/user-data': vm.customData ?? '',
  };
}

function toYaml(value: unknown): string {
  return stringify(value, { version: '1.1', lineWidth: 0 });
}
