import { temporalCli } from '../../src/cli/local/temporal';

// Once, before test files that run side by side, or processes with another HOME, could each begin to install it.
export default async function installTemporal() {
  const cli = await temporalCli();
  if (cli.type === 'existing-path') process.env.TEMPORAL_CLI = cli.path;
}
