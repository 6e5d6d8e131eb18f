import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { parse } from 'yaml';
import { readSpecFile } from '../../src/client/files';
import { specInput } from '../support/fixtures';
import { runCli } from '../support/processes';

const CLEAN = `# prod
apiVersion: slipway/v1
name: prod
complexity: normal
kubernetes:
  version: 1.33.4
azure:
  location: eastus
network:
  allowedCidrs: [203.0.113.0/24]
protected: true
pools:
  - name: web
    count: 2
    size: Standard_D4s_v3
    zones: ['1', '2']
    labels: { release: '1.30' }
  - name: batch
    count: 2
    size: Standard_D4s_v3
`;

const folder = mkdtempSync(path.join(tmpdir(), 'slipway-'));
afterAll(() => rmSync(folder, { recursive: true }));

function read(content) {
  writeFileSync(path.join(folder, 'spec'), content);
  return readSpecFile(path.join(folder, 'spec'));
}

const merged = CLEAN.replace('- name: web', '- name: web\n    <<: &usual { count: 2, size: Standard_D4s_v3 }')
  .replace(/ {4}count: 2\n {4}size: \w+\n/g, '')
  .concat('    <<: *usual\n');

it.each([
  ['a byte-order mark and CRLF', `\ufeff${CLEAN.replaceAll('\n', '\r\n')}`],
  ['document markers', `---\n${CLEAN}---\n`],
  ['an anchor and a merge key', merged],
  ['a count and a flag in quotes', CLEAN.replaceAll('count: 2', 'count: "2"').replace('true', '"true"')],
  ['zones without quotes', CLEAN.replace("['1', '2']", '[1, 2]')],
  ['a label of 1.30 without quotes', CLEAN.replace("'1.30'", '1.30')],
  ['v1.33.4', CLEAN.replace('1.33.4', 'v1.33.4')],
  ['East US', CLEAN.replace('eastus', 'East US')],
  ['Normal', CLEAN.replace('normal', 'Normal')],
  ['sizes in other cases', CLEAN.replace('Standard_D4s_v3', 'STANDARD_D4S_V3').replace('D4s', 'd4s')],
  ['JSON, tabs and a schema', JSON.stringify({ $schema: 'cluster.json', ...parse(CLEAN) }, null, '\t')],
])('a spec file reads the same with %s', async (_how, content) => {
  expect(content).not.toBe(CLEAN);
  expect(await read(content)).toEqual(await read(CLEAN));
});

it("a spec file can turn off a pool's protection of workloads", async () => {
  const { pools } = await read(`${CLEAN}    rollout: { protectWorkloads: false, connectionTimeout: 10m }\n`);
  expect(pools[1].rollout).toMatchObject({ protectWorkloads: false, connectionTimeout: '10m' });
});

const withKubelet = (settings) =>
  `${CLEAN.replace('kubernetes:\n  version: 1.33.4\n', '')}kubernetes: { version: 1.33.4, kubeadm: { kubeletConfiguration: ${settings} } }`;

it('a value is text or not by where it is used, also through an alias', async () => {
  const text = withKubelet('{ maxPods: *n, swap: *on, mode: "no" }').replace(
    "release: '1.30'",
    'n: &n 30, gpu: &on True',
  );
  const { pools, kubernetes } = await read(text);
  expect(pools[0].labels).toEqual({ n: '30', gpu: 'True' });
  expect(kubernetes.kubeadm.kubeletConfiguration).toEqual({ maxPods: 30, swap: true, mode: 'no' });
});

const laughs = ['a: &a0 [x, x, x, x, x, x, x, x, x]']
  .concat([...Array(9).keys()].map((n) => `a${n}: &a${n + 1} [${Array(9).fill(`*a${n}`)}]`))
  .join('\n');
const pools = (count, size) => [...Array(count).keys()].map((n) => ({ name: `p${n}`, count: size }));

it.each([
  ['a misspelt key', CLEAN.replace('zones', 'zonse'), /spec:16: pools\[0\].zonse: .* the nearest is zones/],
  ['a key in another case', CLEAN.replace('allowedCidrs', 'allowedCIDRs'), /spec:10: .* is allowedCidrs/],
  ['a repeated key', `${CLEAN}name: other\n`, /spec:21: name: is there twice, first at .*spec:3/],
  ['a repeated key in JSON', '{ "name": "a",\n"name": "b" }', /spec:2: name: is there twice/],
  ['a key without its value', CLEAN.replace('eastus', ''), /spec:8: azure.location: has no value/],
  ['a minor for a version', CLEAN.replace('1.33.4', '1.30'), /spec:6: kubernetes.version: must be an exact/],
  [
    "1.30 among kubeadm's settings",
    CLEAN.replace('1.33.4', '1.33.4\n  kubeadm: { clusterConfiguration: { dns: { imageTag: 1.30 } } }'),
    /imageTag: 1.30 would be read as 1.3/,
  ],
  [
    'an alias of 1.30 there',
    withKubelet('{ a: *release }').replace("'1.30'", '&release 1.30'),
    /a: 1.30 would be read as 1.3/,
  ],
  [
    'no there, which Kubernetes reads as false',
    withKubelet('{ failSwapOn: no }'),
    /failSwapOn: no is ambiguous/,
  ],
  ['two documents', `${CLEAN}---\n${CLEAN}`, /spec:23: a second document/],
  ['UTF-16', Buffer.from(`\ufeff${CLEAN}`, 'utf16le'), /utf-8/],
  ['a no-break space after a key', CLEAN.replace('name: ', 'name:\u00a0'), /line 3[^]*no-break space/],
  ['carriage returns alone', CLEAN.slice(7).replaceAll('\n', '\r'), /carriage return/],
  ['carriage returns alone, after a comment', CLEAN.replaceAll('\n', '\r'), /carriage return/],
  ['nothing', '', /is empty/],
  ['over 1 MiB', `${CLEAN}#${'-'.repeat(2 ** 20)}`, /over the limit of 1 MiB/],
  ['aliases of aliases', laughs, /with its aliases expanded, the file is over the limit/],
  ['an alias in its own anchor', 'a: &a [*a]', /over the limit/],
  ['2001 aliases', `a: &a x\nb: [${Array(2001).fill('*a')}]`, /over the limit of 2000 aliases/],
  ['101 pools', JSON.stringify(specInput({ pools: pools(101, 1) })), /pools: .*100/],
  ['over 5000 nodes', JSON.stringify(specInput({ pools: pools(2, 2500) })), /5000/],
])('a spec file is refused when it holds %s', async (_what, content, why) => {
  await expect(read(content)).rejects.toMatchObject({
    code: 'InvalidInput',
    message: expect.stringMatching(why),
  });
});

it('init writes a valid starter that names its schema, and overwrites nothing', async () => {
  const file = path.join(folder, 'my cluster.yaml');
  expect((await runCli(['init', file])).code).toBe(0);
  expect(await readSpecFile(file)).toMatchObject({ name: 'prod', masters: { count: 3 } });
  const [, schema] = /\$schema=(.*)/.exec(readFileSync(file, 'utf8'));
  expect(JSON.parse(readFileSync(path.resolve(folder, decodeURI(schema)), 'utf8')).title).toBe(
    'Slipway cluster',
  );

  writeFileSync(file, 'mine');
  expect(await runCli(['init', file])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('not written'),
  });
  expect(readFileSync(file, 'utf8')).toBe('mine');
});
