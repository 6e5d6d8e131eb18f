import { readFileSync } from 'node:fs';
import path from 'node:path';
import Ajv from 'ajv';
import { parse as wordsOf } from 'shell-quote';
import { parse } from 'yaml';
import { addExamples } from '../../src/cli/examples';
import { newProgram } from '../../src/cli/program';
import * as messages from '../../src/model/changes/requests';
import { fleetInput } from '../../src/model/fleet/schema';
import { SEARCH_ATTRIBUTES } from '../../src/model/status/temporal-ui';
import { GENERATED, referenceTable, SCHEMAS } from '../../tools/spec-reference';
import { specInput } from '../support/fixtures';
import { PASTED } from '../support/ui-manual';

const read = (file) => readFileSync(path.join(__dirname, '../..', file), 'utf8');

it('the schemas and the reference are as npm run docs writes them', () => {
  for (const [file, schema] of Object.entries(SCHEMAS)) expect(JSON.parse(read(file))).toEqual(schema);
  const unpadded = (table) => table.trim().replace(/ +/g, ' ').replace(/-+/g, '-');
  expect(unpadded(GENERATED.exec(read('docs/spec.md'))[0])).toBe(unpadded(referenceTable()));
});

it.each([
  ['cluster', ['cache', 'cluster', 'hosts', 'production', 'starter']],
  ['workload', ['workload']],
])("an editor's schema for a %s takes the examples, and no misspelt key", (kind, examples) => {
  const check = new Ajv({ strict: false, validateFormats: false }).compile(SCHEMAS[`schemas/${kind}.json`]);
  for (const example of examples) {
    const data = parse(read(`examples/${example}.yaml`));
    expect(check(data) || check.errors).toBe(true);
    expect(check({ ...data, nmae: 'x' })).toBe(false);
  }
});

it("the JSON to paste into Temporal's UI covers every operation, and is valid", () => {
  const operations = PASTED.map(([type]) => type.replace(/Cluster$|Workload$/, ''));
  expect([...new Set(operations)].sort().join(' ')).toBe(
    'adopt apply backup clusterAccess clusterBackups clusterStatus confirmDead create delete deploy patch renewCertificates restore revokeAccess rollback scale start stop undeploy upgrade upgradeFleet',
  );
  for (const [index, [, json]] of PASTED.entries())
    (
      ({ ...messages, upgradeFleetInput: fleetInput, revokeAccessInput: messages.revokeInput })[
        `${operations[index]}Input`
      ] ?? messages.nameInput
    ).parse(JSON.parse(json));
});

const listedIn = (command) =>
  command
    .createHelp()
    .visibleCommands(command)
    .filter(({ parent }) => parent);
const commandsOf = (command) => [command, ...listedIn(command).flatMap(commandsOf)];

const withExamples = newProgram();
addExamples(withExamples);

it.each(commandsOf(withExamples).map((command) => [command.name(), command]))(
  'the help of %s has examples, which the CLI takes',
  async (_name, command) => {
    let help = '';
    command.configureOutput({ writeOut: (text) => (help += text) }).outputHelp();
    const examples = help.split('Examples:\n')[1].trim().split('\n');
    for (const example of examples.filter((line) => !line.includes('--help'))) {
      const program = newProgram();
      const ran = jest.fn();
      for (const each of commandsOf(program).slice(1)) each.action(ran);
      await program.parseAsync(wordsOf(example.replace(/ 2?>.*/, '')).slice(1), { from: 'user' });
      expect(ran).toHaveBeenCalledTimes(1);
    }
  },
);

it('docker-compose.yml pins its images, binds to loopback and registers every search attribute', () => {
  const { services } = parse(read('docker-compose.yml'), { merge: true });
  for (const { image, build, ports = [] } of Object.values(services)) {
    expect(build ? /^FROM (\S+)/m.exec(read('Dockerfile'))[1] : image).toMatch(/:\d+\.\d+/);
    expect(ports.filter((port) => !port.startsWith('127.0.0.1:'))).toEqual([]);
  }
  for (const text of [services.namespace.command[0], read('docs/ui.md')])
    expect(text).toContain(`for name in ${SEARCH_ATTRIBUTES.join(' ')};`);
});

it("an editor's schema takes what validate takes, and knows its bounds", () => {
  const check = new Ajv({ strict: false, validateFormats: false }).compile(SCHEMAS['schemas/cluster.json']);
  const given = [
    { complexity: 'Normal', protected: 'yes', masters: { count: '3' } },
    { complexity: 'huge' },
    { masters: { diskGb: 1 } },
  ];
  expect(given.map((fields) => check(specInput(fields)))).toEqual([true, false, false]);
});
