import { readFileSync } from 'node:fs';
import path from 'node:path';

const manual = readFileSync(path.join(__dirname, '../../docs/ui.md'), 'utf8');
const namesIn = (text) =>
  text.match(/(?<=`)\w+(Cluster|Status|Workload|Backups|Certificates|Fleet|Access|Dead)(?=`)/g);

/** What the manual gives to paste into the UI's form, as `[workflow type, JSON]`. */
export const PASTED = [
  ...manual.matchAll(/^\| (`\w+`.*?)\| `(\{.*\})` +\|$/gm),
  ...manual.matchAll(/^(`\w+`.*?) takes? a [^]*?```json\n([^]*?)```/gm),
].flatMap(([, types, json]) => namesIn(types).map((type) => [type, json]));
