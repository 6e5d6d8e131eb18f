import { Azure } from '../activities/azure/clients';
import { checkWorker } from '../activities/checkup';
import { SshPool } from '../activities/hosts/ssh-pool';
import type { Checkup } from '../model/checkup';
import { messageOf } from '../model/errors';
import { failed } from '../model/preflight/checks';
import type { WrittenSpec } from '../model/spec';
import { flavorsWith } from './services';
import { settingsFrom } from './settings';

/** What a worker would find that was started in this environment, or why it would not start. */
export async function checkEnvironment(variables: NodeJS.ProcessEnv, spec?: WrittenSpec): Promise<Checkup[]> {
  let means: Parameters<typeof checkWorker>[0];
  try {
    const settings = settingsFrom(variables);
    means = {
      azure: new Azure(settings.azure),
      ssh: new SshPool(settings.sshPrivateKeys),
      flavors: flavorsWith([]),
    };
  } catch (error) {
    const message = messageOf(error);
    return /SSH/.test(message)
      ? [
          {
            name: 'ssh-key',
            ...failed(message, "Set SLIPWAY_SSH_KEY_FILE to a key from: ssh-keygen -t ed25519 -N ''."),
          },
        ]
      : [{ name: 'azure-credential', ...failed(message, 'Correct that variable.') }];
  }
  return checkWorker(means, spec);
}
