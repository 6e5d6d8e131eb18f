import { Slipway } from '../../../src/client';
import { readSpecFile } from '../../../src/client/spec-file';

/** The defaults are the manual's, written out again so that the checker takes nothing from the product. */
function limitsOf({ masters = {}, pools = [{ name: 'default', count: 1 }] }) {
  const limits = (count, maxSurge, maxUnavailable = maxSurge === 0 ? 1 : 0) => ({
    least: count,
    most: count,
    maxSurge,
    maxUnavailable,
  });
  const { count = 1, rollout: { maxSurge = 1 } = {} } = masters;
  return {
    gateway: limits(1, 1),
    master: limits(count, count === 1 ? 1 : maxSurge),
    ...Object.fromEntries(
      pools.map(({ name, count, rollout }) => [
        name,
        limits(count, rollout?.maxSurge ?? 1, rollout?.maxUnavailable),
      ]),
    ),
  };
}

/** A run's own surge, in place of the spec's. */
function overridden(limits, { maxSurge = undefined } = {}) {
  if (maxSurge === undefined) return limits;
  const forAgents = (own) => ({
    ...own,
    maxSurge,
    maxUnavailable: own.maxUnavailable || Number(maxSurge === 0),
  });
  return Object.fromEntries(
    Object.entries(limits).map(([pool, own]) => [
      pool,
      pool === 'master' || pool === 'gateway' ? own : forAgents(own),
    ]),
  );
}

/** The client and the CLI, which also tell the simulator's checker what the operator has asked for. */
export function operatorOf({ client, checker, runCli, hasChangedSince, specs = [] }) {
  const slipway = new Slipway(client, { taskQueue: 'slipway' });
  const pools = new Map(specs.map((spec) => [spec.name, limitsOf(spec)]));
  const underWay = new Map();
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
    if (record?.holder) return isRunning(record.holder.workflowId);
    const { outcome, left } = record?.operations.at(-1) ?? {};
    // One that was refused, or cancelled before its first change, is not to blame for what it found.
    if (outcome && (outcome === 'succeeded' || hasChangedSince(last.orderedAt))) checker.ended(name, left);
    if (outcome === 'succeeded')
      for (const [pool, count] of Object.entries(last.counts))
        Object.assign(pools.get(name)[pool], { least: count, most: count });
    underWay.delete(name);
    return false;
  }

  async function order(type, { spec, name = spec.name, pool, count, keepOnFailure, rollout, dryRun }) {
    if (dryRun || (await conclude(name))) return;
    if (spec) pools.set(name, limitsOf(spec));
    const limits = pools.get(name) ?? {};
    const counts = spec
      ? Object.fromEntries(Object.entries(limits).map(([each, { most }]) => [each, most]))
      : {};
    if (spec) for (const each of Object.values(limits)) each.least = 0;
    const scaled = type === 'scale' && (pool ?? Object.keys(limits).at(-1));
    if (limits[scaled]) {
      counts[scaled] = count;
      Object.assign(limits[scaled], {
        least: Math.min(count, limits[scaled].least),
        most: Math.max(count, limits[scaled].most),
      });
    }
    const orders = { pools: overridden(limits, rollout), tearDown: type === 'delete' };
    underWay.set(name, {
      orders,
      counts,
      orderedAt: performance.now(),
      undoes: type === 'create' && !keepOnFailure && !(await isRunning(`cluster/${name}`)),
    });
    checker.order(name, orders);
  }

  async function steer(signal, name, { node = undefined, all = false } = {}) {
    const { orders = {}, undoes } = underWay.get(name) ?? {};
    if (signal === 'cancel' && undoes) orders.tearDown = true;
    if (signal !== 'force' || orders.forced === 'all') return;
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
    slipway: {
      ...Object.fromEntries(
        ['create', 'upgrade', 'rollback', 'scale', 'delete'].map((type) => [type, start(type)]),
      ),
      status: (name) => slipway.status(name),
      kubeconfig: (name) => slipway.kubeconfig(name),
      currentOperation: (name) => slipway.currentOperation(name),
    },
    async cli(...args) {
      const [command, name] = args;
      const flag = (option) => (args.includes(option) ? args[args.indexOf(option) + 1] : undefined);
      if (command === 'create')
        await order(command, {
          spec: await readSpecFile(flag('-f')),
          keepOnFailure: args.includes('--keep-on-failure'),
        });
      else if (['upgrade', 'rollback', 'scale', 'delete'].includes(command))
        await order(command, {
          name,
          pool: flag('--pool'),
          count: Number(flag('--count')),
          dryRun: args.includes('--dry-run'),
        });
      else await steer(command, name, { node: flag('--node'), all: args.includes('--all') });
      return runCli(args);
    },
  };
}
