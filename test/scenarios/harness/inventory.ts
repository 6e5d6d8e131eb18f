import omit from 'lodash/omit';
import { grantIn, isRevoked } from '../../../src/model/kubernetes/access';
import { plainTextSecrets, unreadableSecrets } from '../../../src/simulator/site/encryption';
import { all } from '../../../src/simulator/site/storage';

const GENERATED = [
  [/-(gateway|master|web|batch)-\d+-\d+/g, '-$1-N'],
  [/[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/g, 'UUID'],
  [/-[0-9a-f]{12}\b/g, '-MARK'],
  [/\d{4}-\d\d-\d\dt[\d:.]+(z|\+00:00)/g, 'TIME'],
  [/ssh-ed25519 [\w+/=]+/g, 'KEY'],
  // The API's address and the subnets' ranges are chosen, and the others given out.
  [/\b(?!10\.0\.0\.30\b)\d+\.\d+\.\d+\.[1-9]\d*\b/g, 'ADDRESS'],
  [/\b10\.128\.\d+\.0\/24/g, 'POD RANGE'],
];
const VOLATILE = [
  'etag',
  'macAddress',
  'resourceVersion',
  'generation',
  'changedIn',
  'slipway-generation',
  'slipway/epoch',
];

/** Azure varies the case of IDs, and no list here has an order that matters. */
function canonical(value, without) {
  if (typeof value === 'string')
    return GENERATED.reduce((text, [pattern, name]) => text.replace(pattern, name), value.toLowerCase());
  if (Array.isArray(value))
    return value
      .map((item) => JSON.stringify(canonical(item, without)))
      .sort()
      .map((text) => JSON.parse(text));
  if (typeof value !== 'object' || value === null) return value;
  return Object.fromEntries(
    Object.keys(value)
      .filter((key) => !without.includes(key) && value[key] !== undefined)
      .sort()
      .map((key) => [key, canonical(value[key], without)]),
  );
}

/** Masters stop together. Which of them the others still saw go is chance. */
function lessLiveness({ metadata, spec, status }) {
  const taints = spec.taints?.filter(({ key }) => key !== 'node.kubernetes.io/unreachable');
  return { metadata, spec: { ...spec, taints }, status: { ...status, conditions: undefined } };
}

function contentOf(cluster, stopped) {
  const named = (kind) =>
    all(cluster, kind).map(({ metadata, data }) => ({
      name: metadata.name,
      // A receipt's digest covers the cluster's ID.
      data: data?.receipt
        ? { ...JSON.parse(atob(data.receipt)), digest: /digest/.test(atob(data.receipt)) }
        : data,
    }));
  return {
    members: cluster.members.map(({ name, voting }) => ({ name, voting })),
    nodes: all(cluster, 'nodes').map((node) => (stopped ? lessLiveness(node) : node)),
    // Where a pod lands is the scheduler's choice. How many are evicted from stopped agents depends on when the masters stop.
    pods: (stopped ? [] : all(cluster, 'pods')).map(({ metadata, spec, status }) => ({
      images: spec.containers.map(({ image }) => image),
      conditions: status?.conditions,
      going: metadata.deletionTimestamp,
    })),
    workloads: ['deployments', 'statefulsets', 'services']
      .flatMap((kind) => all(cluster, kind))
      .map(({ metadata: { name, annotations }, spec }) => ({ name, annotations, spec })),
    releases: Object.entries(cluster.releases).map(([name, { version, values }]) => ({
      name,
      version,
      values,
    })),
    others: ['configmaps', 'secrets', 'poddisruptionbudgets'].flatMap(named),
  };
}

/** This is what hiding the addresses would hide. */
function expectOwnRoutes(world, nodes) {
  const routes = world.ofType('routeTables').flatMap(({ body }) => body.properties.routes);
  for (const { metadata, spec, status } of nodes)
    expect(routes.find(({ name }) => `${name}-`.startsWith(`${metadata.name}-`))?.properties).toMatchObject({
      addressPrefix: spec.podCIDR,
      nextHopIpAddress: status.addresses[0].address,
    });
}

function expectNobodyLetBackIn(clusters, revocations = []) {
  const grants = clusters.flatMap((each) =>
    all(each, 'clusterrolebindings').flatMap((b) => grantIn(b) ?? []),
  );
  expect(grants.filter((grant) => isRevoked(grant, revocations))).toEqual([]);
}

/** All that Azure, the hosts, Kubernetes and the record hold, generated names and addresses aside. */
export async function inventoryOf(world, cluster, without = []) {
  const { hosts, clusters } = world.simulator.state.site;
  const { spec, lifecycle, pools, reachedVersion, holder, upgrade, scaling, stopped, restore, revocations } =
    await world.record(cluster);
  expectNobodyLetBackIn(Object.values(clusters), revocations);
  if (spec.azure)
    expectOwnRoutes(
      world,
      Object.values(clusters).flatMap((each) => all(each, 'nodes')),
    );
  for (const each of Object.values(clusters))
    expect([...plainTextSecrets(each), ...unreadableSecrets(world.simulator.site, each)]).toEqual([]);
  const inventory = {
    // A disk keeps the tags that its VM was made with, which an update in place outdates.
    azure: world.azure
      .resources()
      .map(({ type, body }) =>
        type.endsWith('/disks')
          ? { ...body, tags: omit(body.tags, 'slipway-template', 'slipway-version') }
          : body,
      ),
    hosts: Object.values(hosts).map(
      ({ computerName, running, programs, setup, ownApi, authorizedKeys, scripts, own }) => ({
        claimedBy: own?.claim?.cluster,
        computerName,
        authorizedKeys,
        scripts,
        running,
        programs,
        ownApi,
        controlPlane: setup?.controlPlane,
        encryptionKeys: setup?.encryption?.keys.length,
        hasExpired: setup?.expiresAt < Date.now(),
      }),
    ),
    kubernetes: Object.values(clusters).map((each) => contentOf(each, stopped)),
    record: {
      spec,
      lifecycle,
      pools,
      reachedVersion,
      holder,
      upgrade: upgrade ?? undefined,
      scaling: scaling ?? undefined,
      restore: restore ?? undefined,
      stopped,
    },
  };
  return canonical(inventory, [...VOLATILE, ...without]);
}
