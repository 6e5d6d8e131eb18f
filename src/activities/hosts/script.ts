import { readFileSync } from 'node:fs';
import path from 'node:path';

export const SCRIPT = readFileSync(path.join(__dirname, '../../../host/slipway-host.sh'), 'utf8');
