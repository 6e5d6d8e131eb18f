import { generateKeyPairSync } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import path from 'node:path';
import { Azure } from '../../src/activities/azure/clients';
import { settingsFrom } from '../../src/worker/settings';

/** RSA, because ssh2's own generator now and then makes an ed25519 key that it cannot read back. */
export function newSshKey() {
  return generateKeyPairSync('rsa', { modulusLength: 2048 })
    .privateKey.export({ type: 'pkcs1', format: 'pem' })
    .toString();
}

/** The environment that points a worker or the CLI at a simulator and a Temporal server. */
export function settingsFor(folder, simulator, temporal) {
  const file = (name, content) => {
    writeFileSync(path.join(folder, name), content, { mode: 0o600 });
    return path.join(folder, name);
  };
  return {
    TEMPORAL_ADDRESS: temporal.address,
    AZURE_SUBSCRIPTION_ID: simulator.subscriptionId,
    AZURE_TENANT_ID: simulator.tenantId,
    AZURE_CLIENT_ID: simulator.clientId,
    AZURE_CLIENT_SECRET: simulator.clientSecret,
    AZURE_AUTHORITY_HOST: simulator.url,
    SLIPWAY_AZURE_ENDPOINT: simulator.url,
    SLIPWAY_AZURE_CA_FILE: file('azure-ca.pem', simulator.caPem),
    SLIPWAY_SSH_KEY_FILE: file('ssh-key', newSshKey()),
  };
}

/** The SDK's clients, for a test that acts in the subscription as someone else would. */
export function azureClientsFor(settings) {
  return new Azure(settingsFrom(settings).azure).in(settings.AZURE_SUBSCRIPTION_ID);
}
