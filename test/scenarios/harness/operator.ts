import { camelCase, mapValues, omit, pickBy } from 'lodash';
import { Slipway } from '../../../src/client';
import { readSpecFile } from '../../../src/client/files';

/** The defaults are the manual's, written out again so that the checker takes nothing from the product. */
function limitsOf(spec) {
  const counted = (pool) =>
    pool.hosts
      ? { ...pool, count: pool.hosts.length, rollout: { strategy: 'inPlace', ...pool.rollout } }
      : pool;
  const { flavor = 'k8s', gateways = {} } = spec;
  const masters = counted(spec.masters ?? {});
  const pools = (spec.pools ?? [{ name: 'default', count: 1 }]).map(counted);
  const limits = (count, maxSurge, maxUnavailable = maxSurge === 0 ? 1 : 0) => ({
    least: count,
    most: count,
    wanted: count,
    maxSurge,
    maxUnavailable,
  });
  const { count = 1, rollout: { maxSurge = 1, strategy = undefined } = {} } = masters;
  const inPlace = (own, given) => (given === 'inPlace' ? withoutSpare(own) : own);
  return {
    gateway: limits(gateways.count || 1, 1),
    master: inPlace(limits(count, count === 1 && flavor === 'k8s' ? 1 : maxSurge), strategy),
    ...Object.fromEntries(
      pools.map(({ name, count, rollout, autoscaling }) => [
        name,
        {
          ...inPlace(limits(count, rollout?.maxSurge ?? 1, rollout?.maxUnavailable), rollout?.strategy),
          ...(autoscaling && { least: autoscaling.min, most: autoscaling.max, scalesItself: true }),
        },
      ]),
    ),
  };
}

/** A node that is changed in place is unavailable meanwhile. */
const withoutSpare = (own) => ({ ...own, maxUnavailable: Math.max(1, own.maxUnavailable) });

const FIXED = ['gateway', 'master'];

/** A run's own surge, in place of the spec's. */
function overridden(limits, { maxSurge = undefined, maxUnavailable = 0, strategy = undefined } = {}) {
  if (strategy === 'inPlace')
    return mapValues(limits, (own, pool) =>
      withoutSpare(FIXED.includes(pool) || !maxUnavailable ? own : { ...own, maxUnavailable }),
    );
  if (maxSurge === undefined) return limits;
  const forAgents = (own) => ({
    ...own,
    maxSurge,
    maxUnavailable: own.maxUnavailable || Number(maxSurge === 0),
  });
  return Object.fromEntries(
    Object.entries(limits).map(([pool, own]) => [pool, FIXED.includes(pool) ? own : forAgents(own)]),
  );
}

/** The counts that a scale asks for, by pool. */
function countsOf(
  limits,
  {
    name,
    pool = Object.keys(limits).findLast((each) => limits[each].most > 0 && !FIXED.includes(each)) ?? 'web',
    count,
    by,
    remove,
  },
) {
  if (!remove) return { [pool]: count ?? (limits[pool]?.wanted ?? 0) + by };
  const inPool = (each) => remove.filter((node) => new RegExp(`^${name}-${each}-\\d`).test(node)).length;
  return Object.fromEntries(
    Object.entries(limits).map(([each, { wanted }]) => [each, wanted - inPool(each)]),
  );
}

/** Lets each pool move from where it may be now to its new count. */
function widen(limits, counts, settings = {}) {
  for (const [pool, count] of Object.entries(counts)) {
    const { least = 0, most = 0, wanted = 0, ...own } = limits[pool] ?? { maxSurge: 1, maxUnavailable: 0 };
    const { maxSurge, maxUnavailable, scalesItself, least: floor = count } = settings[pool] ?? own;
    limits[pool] = {
      scalesItself,
      least: Math.min(floor, least),
      most: Math.max(count, most),
      wanted,
      maxSurge,
      maxUnavailable,
    };
  }
  // On its way to or from one master, a cluster is for a while at a count that always gets a spare.
  if (limits.master?.least === 1 && limits.master.most > 1) limits.master.maxSurge = 1;
}

/** What this request explains the removal of. */
function causesOf(type, { remove = [], nodes, pools, controlPlaneOnly, count, by = 0 }, counts) {
  const rolls = ['upgrade', 'rollback', 'apply'].includes(type) && !nodes;
  const lowers = type === 'apply' || count !== undefined || by < 0;
  return {
    replaced: rolls ? (controlPlaneOnly ? ['master'] : (pools ?? 'all')) : [],
    lowered: lowers ? counts : {},
    named: type === 'patch' ? [] : (nodes ?? remove),
  };
}

const ON_WORKLOADS = ['deploy', 'undeploy'];
const OPERATIONS = [
  'create',
  'upgrade',
  'rollback',
  'patch',
  'scale',
  'apply',
  'stop',
  'start',
  'adopt',
  'release',
  'delete',
  'restore',
  'renewCertificates',
  'rotateEncryptionKey',
  ...ON_WORKLOADS,
];

/** The client and the CLI, which also tell the simulator's checker what the operator has asked for. */
export function operatorOf({ client, checker, runCli, hasChangedSince, countVms, specs = [] }) {
  const slipway = new Slipway(client, { taskQueue: 'slipway' });
  const pools = new Map(specs.map((spec) => [spec.name, limitsOf(spec)]));
  const plain = new Set(specs.filter(({ kubernetes }) => !kubernetes).map(({ name }) => name));
  const underWay = new Map();
  const disowned = new Set();
  const leftAlone = new Map();
  /** The clusters that were taken from an operation in its course. That may not clear up after itself. */
  const superseded = new Set();
  const recordOf = (name) => client.workflow.getHandle(`cluster/${name}`).query('record');

  const isRunning = (workflowId) =>
    client.workflow
      .getHandle(workflowId)
      .describe()
      .then(
        ({ status }) => status.name === 'RUNNING',
        () => false,
      );

  /** Has the checker judge the last operation, if that has ended by itself. Tells whether it still runs. */
  async function conclude(name) {
    const last = underWay.get(name);
    const record = last && (await recordOf(name).catch(() => undefined));
    for (const { workflowId } of [record?.holder ?? [], record?.guests ?? []].flat())
      if (await isRunning(workflowId)) return true;
    if (record?.holder) return false;
    const isLast = ({ type }) => !last.hasGuests || type === last.type;
    const { outcome, left } = (!superseded.has(name) && record?.operations.findLast(isLast)) || {};
    // One that was refused, or cancelled before its first change, is not to blame for what it found.
    // Nor is one that is not meant to fix nodes, so long as it changes nothing.
    const hasMended =
      outcome === 'succeeded' &&
      !['adopt', 'release', 'renewCertificates', 'rotateEncryptionKey', ...ON_WORKLOADS].includes(last.type);
    if (outcome && (hasMended || hasChangedSince(last.orderedAt)))
      checker.ended(name, { left, isEarly: outcome !== 'succeeded', epoch: record.epoch });
    if (outcome === 'succeeded')
      for (const [pool, count] of Object.entries(last.counts))
        if (!pools.get(name)[pool].scalesItself)
          Object.assign(pools.get(name)[pool], { least: count, most: count, wanted: count });
    // A cancelled request does not live on, so the next operation may not move a pool towards it.
    if (outcome === 'cancelled' && last.type === 'scale')
      for (const pool of Object.keys(last.counts)) {
        const { least, most } = pools.get(name)[pool];
        const kept = Math.max(least, Math.min(most, countVms(name, pool)));
        Object.assign(pools.get(name)[pool], { wanted: kept });
      }
    underWay.delete(name);
    if (leftAlone.has(name)) checker.order(name, withStandingOrders(name, { pools: pools.get(name) }));
    return false;
  }

  async function order(type, input) {
    const { spec, name = spec.name, keepOnFailure, rollout, dryRun } = input;
    if (dryRun) return;
    // A repair gives way, and what it has begun is then this operation's to finish.
    const { holder } = await recordOf(name).catch(() => ({}));
    const isAutomatic =
      underWay.get(name)?.type === 'repair' || ['repair', 'autoscale'].includes(holder?.type);
    const givesWay = isAutomatic && !ON_WORKLOADS.includes(type);
    const isOnlyBesideWorkloads = !holder && ON_WORKLOADS.includes(underWay.get(name)?.type);
    if (!givesWay && (await conclude(name)) && !isOnlyBesideWorkloads) return orderAsGuest(type, name, input);
    // A terminated operation's drain goes on until its next heartbeat, and is still forced.
    const terminated = givesWay ? undefined : underWay.get(name)?.orders;
    if (type === 'adopt') for (const names of [disowned, superseded]) names.delete(name);
    if (type === 'create' || (type === 'adopt' && !pools.has(name))) pools.set(name, limitsOf(spec));
    if (spec && !spec.kubernetes) plain.add(name);
    const limits = pools.get(name) ?? {};
    const specified = type === 'create' || type === 'apply' ? limitsOf(spec) : undefined;
    const counts = specified
      ? Object.fromEntries(
          Object.keys({ ...limits, ...specified }).map((pool) => [pool, specified[pool]?.most ?? 0]),
        )
      : type === 'scale'
        ? countsOf(limits, input)
        : {};
    widen(limits, counts, specified);
    if (type === 'create') for (const each of Object.values(limits)) each.least = 0;

    const orders = {
      pools: overridden(limits, type === 'patch' ? { ...rollout, strategy: 'inPlace' } : rollout),
      tearDown: type === 'delete',
      stop: type === 'stop',
      restore: type === 'restore',
      plain: plain.has(name),
      forcedEarlier: terminated?.forced ?? terminated?.forcedEarlier,
      causes: causesOf(type, input, counts),
      losesData: JSON.stringify([
        input,
        type !== 'create' && (await recordOf(name).catch(() => ({}))).spec,
      ]).includes('"localData":"delete"')
        ? 'all'
        : [],
      isDisowned: disowned.has(name) && type !== 'adopt',
    };
    underWay.set(name, {
      type,
      orders,
      counts,
      orderedAt: performance.now(),
      undoes: type === 'create' && !keepOnFailure && !(await isRunning(`cluster/${name}`)),
    });
    checker.order(name, withStandingOrders(name, orders));
  }

  /** What the spec of a cluster that looks after itself allows at any time. */
  function withStandingOrders(name, orders) {
    if (!leftAlone.has(name)) return orders;
    const { replaced = [], named = [], lowered = {} } = orders.causes ?? {};
    const scaled = Object.entries(pools.get(name)).filter(([, { scalesItself }]) => scalesItself);
    return Object.assign(orders, {
      pools: leftAlone.get(name).isPatched ? overridden(orders.pools, { strategy: 'inPlace' }) : orders.pools,
      causes: {
        named,
        replaced: leftAlone.get(name).isUpgraded ? 'all' : replaced,
        lowered: { ...lowered, ...Object.fromEntries(scaled.map(([pool, { least }]) => [pool, least])) },
      },
    });
  }

  /** The operation that is under way changes the agents' counts for a scale or an apply. */
  function orderAsGuest(type, name, input) {
    const last = Object.assign(underWay.get(name), { hasGuests: true });
    if (type !== 'scale' && type !== 'apply') return;
    const wanted =
      type === 'scale' ? countsOf(pools.get(name), input) : mapValues(limitsOf(input.spec), 'wanted');
    const counts = pickBy(wanted, (_count, pool) => !FIXED.includes(pool) && pools.get(name)[pool]);
    for (const limits of [pools.get(name), last.orders.pools]) widen(limits, counts);
    for (const [pool, count] of Object.entries(counts)) {
      if (count < pools.get(name)[pool].wanted)
        last.orders.causes.lowered = { ...last.orders.causes.lowered, [pool]: count };
      pools.get(name)[pool].wanted = count;
    }
    last.counts = omit(last.counts, Object.keys(counts));
  }

  async function steer(signal, name, { node = undefined, all = false, loseData = false } = {}) {
    const { orders = {}, undoes } = underWay.get(name) ?? {};
    if (signal === 'cancel' && undoes) orders.tearDown = true;
    if (loseData && orders.losesData !== 'all') orders.losesData.push(node);
    if (signal !== 'force' || loseData || orders.forced === 'all') return;
    const { nodes = [] } = (await (await slipway.currentOperation(name))?.progress()) ?? {};
    const named = node ? [node] : nodes.map((each) => each.name);
    orders.forced = all ? 'all' : [...(orders.forced ?? []), ...named];
  }

  const start = (type) => async (input) => {
    await order(type, input);
    const operation = await slipway[type](input);
    for (const signal of ['force', 'cancel']) {
      const send = operation[signal].bind(operation);
      operation[signal] = (scope) =>
        steer(signal, input.name ?? input.spec.name, scope).then(() => send(scope));
    }
    return operation;
  };

  return {
    recordOf,
    clusters: () => [...pools.keys()],
    conclude: () => Promise.all([...underWay.keys()].map(conclude)),
    /** Tells the checker that this namespace's record is no longer the cluster's latest, until an adopt. */
    disown(name) {
      disowned.add(name);
      const { orders } = underWay.get(name) ?? {};
      if (orders) orders.isDisowned = true;
    },
    /** Tells the checker that a cluster scales and repairs itself from now on, and with `isUpgraded` upgrades itself too. */
    async leaveAlone(name, { isUpgraded = false, isPatched = false } = {}) {
      leftAlone.set(name, { isUpgraded, isPatched });
      const orders = (await conclude(name)) ? underWay.get(name).orders : { pools: pools.get(name) };
      checker.order(name, withStandingOrders(name, orders));
    },
    supersede: (name) => superseded.add(name),
    /** Tells the checker of an operation that is not started through this. */
    order,
    slipway: {
      async upgradeFleet(input) {
        for (const name of input.stages.flatMap(({ clusters }) => clusters))
          await order('upgrade', { ...input, name });
        return slipway.upgradeFleet(input);
      },
      ...Object.fromEntries(OPERATIONS.map((type) => [type, start(type)])),
      ...Object.fromEntries(
        [
          'status',
          'nodes',
          'availableMaster',
          'get',
          'list',
          'kubeconfig',
          'access',
          'revokeAccess',
          'confirmDead',
          'sizes',
          'verify',
          'currentOperation',
          'backup',
          'backups',
          'defragmentEtcd',
          'fleet',
        ].map((call) => [call, slipway[call].bind(slipway)]),
      ),
    },
    async cli(...args) {
      const [given, name] = args;
      const command = camelCase(given);
      const flag = (option) => (args.includes(option) ? args[args.indexOf(option) + 1] : undefined);
      const number = (option) => flag(option) && Number(flag(option));
      if (OPERATIONS.includes(command))
        await order(command, {
          ...(flag('-f') && !ON_WORKLOADS.includes(command)
            ? { spec: await readSpecFile(flag('-f')) }
            : { name }),
          keepOnFailure: args.includes('--keep-on-failure'),
          pool: flag('--pool'),
          count: number('--count'),
          by: number('--by'),
          remove: flag('--remove')?.split(','),
          dryRun: args.includes('--dry-run'),
          ...(flag('--local-data') && { rollout: { localData: flag('--local-data') } }),
        });
      else
        await steer(command, name, {
          node: flag('--node'),
          all: args.includes('--all'),
          loseData: args.includes('--lose-data'),
        });
      return runCli(args);
    },
  };
}
