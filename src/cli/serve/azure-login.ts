import { execFile } from 'node:child_process';
import { promisify } from 'node:util';

const ANSWER_LIMIT_MS = 30_000;

/** The worker's settings for Azure, and a sentence about them. A credential in the environment comes before `az login`. */
export async function azureLogin(): Promise<{ settings: Record<string, string>; summary: string }> {
  const { AZURE_CLIENT_ID, AZURE_TOKEN_CREDENTIALS, AZURE_SUBSCRIPTION_ID: given } = process.env;
  if (AZURE_CLIENT_ID || AZURE_TOKEN_CREDENTIALS)
    return {
      settings: {},
      summary: `It uses the Azure credential in its environment${given ? `, and subscription ${given}` : ''}.`,
    };
  const settings = { AZURE_TOKEN_CREDENTIALS: 'AzureCliCredential' };
  try {
    const { stdout } = await promisify(execFile)('az', ['account', 'show', '--output', 'json'], {
      timeout: ANSWER_LIMIT_MS,
    });
    const { id } = JSON.parse(stdout) as { id: string };
    const subscription = given || id;
    return {
      settings: { ...settings, AZURE_SUBSCRIPTION_ID: subscription },
      summary: `It uses your az login, and subscription ${subscription}.`,
    };
  } catch {
    return {
      settings,
      summary:
        'It has no login to Azure, as az account show fails. Hosts of your own need none. For Azure, run az login and start this again.',
    };
  }
}
