import { readFileSync, writeFileSync } from 'node:fs';
import { GENERATED, referenceTable, SCHEMAS } from './spec-reference';

for (const [file, schema] of Object.entries(SCHEMAS)) writeFileSync(file, JSON.stringify(schema));
writeFileSync(
  'docs/spec.md',
  readFileSync('docs/spec.md', 'utf8').replace(GENERATED, () => `\n${referenceTable()}\n\n`),
);
