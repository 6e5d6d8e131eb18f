import path from 'node:path';
import { emptyDatacenter, startAzureSimulator } from '../../src/simulator';
import { departures } from './bicep-types';
import { compare } from './compare';
import { dataFiles, readData, report, tally, typeAt } from './data';
import { KNOWN_DIFFERENCES, NOT_SHOWN } from './known-differences';
import { replay } from './replay';

const recordings = dataFiles('recordings').map((file) => [path.basename(file, '.json'), readData(file)]);
const outcomes = [];

beforeEach(() => jest.useFakeTimers({ doNotFake: ['nextTick', 'setImmediate', 'queueMicrotask'] }));

afterAll(() => {
  const skipped = outcomes.flatMap(({ skipped }) => skipped ?? []);
  const known = KNOWN_DIFFERENCES.flatMap(({ at, why }) =>
    Object.values(at)
      .flat()
      .map(() => why),
  );
  report(
    `Recordings: ${outcomes.length - skipped.length} of ${outcomes.length} exchanges compared.`,
    `SKIPPED, ${skipped.length}:`,
    ...tally(skipped),
    'KNOWN DIFFERENCES:',
    ...tally(known),
    `NOT SHOWN by the simulator: ${Object.values(NOT_SHOWN).flat().length} properties, in known-differences.ts.`,
  );
});

function isExcused({ url }, property) {
  const bare = property.replace(/^value\[\]\./, '').replaceAll('properties.', '');
  const excused = NOT_SHOWN[typeAt(new URL(url).pathname).split('/').at(-1)] ?? [];
  return excused.some((each) => `${bare}.`.startsWith(`${each}.`));
}

test.each(recordings)('the simulator answers as Azure did in %s', async (name, recording) => {
  const exchanges = await replay(recording);
  outcomes.push(...exchanges);
  const compared = exchanges.filter(({ skipped }) => !skipped);
  // These recordings were published without their Retry-After headers.
  const hasRetryAfter = !name.startsWith('cpa-');
  const found = compared.flatMap(({ index, recorded, simulated }) => {
    const { differences, lacking } = compare(recorded, simulated, { hasRetryAfter });
    const missed = lacking
      .filter((property) => !isExcused(recorded, property))
      .map((property) => `${property}: only Azure has it`);
    return [...differences, ...missed].map(
      (difference) => `#${index} ${difference.replace(/^value\[\]\./, '')}`,
    );
  });
  const known = KNOWN_DIFFERENCES.flatMap(({ at, differences }) =>
    (at[name] ?? []).flatMap((index) => differences.map((difference) => `#${index} ${difference}`)),
  );
  expect(compared.length).toBeGreaterThan(0);
  expect(found.sort()).toEqual(known.sort());
});

test('the comparison notices another status, value or type, and an invented or a missing property', () => {
  const url = 'https://127.0.0.1/subscriptions/0/resourceGroups/g/providers/Microsoft.Network/natGateways/n';
  const reply = (status, properties) => ({ url, status, headers: {}, body: { properties } });
  const recorded = reply(201, { provisioningState: 'Updating', idleTimeoutInMinutes: 4, resourceGuid: 'a' });
  const simulated = reply(200, { provisioningState: 'Succeeded', idleTimeoutInMinutes: '4', colour: 'red' });
  expect(compare(recorded, simulated, { hasRetryAfter: true })).toMatchObject({
    differences: expect.arrayContaining([
      'status: Azure 201, simulator 200',
      'properties.provisioningState: Azure Updating, simulator Succeeded',
      'properties.idleTimeoutInMinutes: Azure has number, simulator string',
      "properties.colour: unknown in Microsoft's type",
    ]),
    lacking: ['properties.resourceGuid'],
  });
});

test("a route table, of which there is no recording, fits Microsoft's type", async () => {
  const simulator = await startAzureSimulator({ datacenter: emptyDatacenter });
  await simulator.act('PUT', '/resourceGroups/g', { location: 'eastus' });
  const { body } = await simulator.act('PUT', '/resourceGroups/g/providers/Microsoft.Network/routeTables/t', {
    location: 'eastus',
    properties: {
      routes: [{ name: 'r', properties: { addressPrefix: '10.0.0.0/24', nextHopType: 'None' } }],
    },
  });
  await simulator.close();
  const found = departures('Microsoft.Network/routeTables', JSON.parse(JSON.stringify(body)));
  expect(body.properties.routes).toHaveLength(1);
  expect(found.filter(({ problem }) => problem !== 'read-only')).toEqual([]);
});
