// Once, before test files that run side by side could each begin to install it.
export { temporalCli as default } from '../../src/cli/dev/temporal';
