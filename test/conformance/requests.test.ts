import { useStage } from '../scenarios/harness/stage';
import { report, tally, typeAt } from './data';
import { productRequests } from './product-requests';
import { requestProblems } from './request-problems';

const kindOf = ({ method, path }) => `${method} ${typeAt(path).replace(/^[^/]+\//, '')}`;

const stage = useStage();
let requests;
beforeAll(async () => {
  requests = (await productRequests(stage)).filter(
    ({ caller, body }) => caller === 'worker' && body !== undefined,
  );
  report(`${requests.length} bodies that Slipway sent:`, ...tally(requests.map(kindOf)));
}, 300_000);

test('the run sent every kind of body', () => {
  expect(requests.map(kindOf)).toEqual(
    expect.arrayContaining([
      'PUT resourceGroups',
      'PUT networkSecurityGroups',
      'PUT routeTables',
      'PUT routeTables/routes',
      'PUT publicIPAddresses',
      'PUT natGateways',
      'PUT virtualNetworks',
      'PUT loadBalancers',
      'PUT networkInterfaces',
      'PUT virtualMachines',
      'PATCH virtualMachines',
      'POST virtualMachines/runCommand',
    ]),
  );
});

test("every body is valid by Microsoft's schemas, with no unknown or read-only property", () => {
  const problems = requests.flatMap((request) =>
    requestProblems(request).map((problem) => `${kindOf(request)} ${problem}`),
  );
  expect([...new Set(problems)]).toEqual([]);
});
