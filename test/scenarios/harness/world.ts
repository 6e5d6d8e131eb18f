import { writeFileSync } from 'node:fs';
import path from 'node:path';
import { stringify } from 'yaml';
import { addOwnHost } from '../../../src/simulator/hosts/own-hosts';
import { publicKeyOf } from '../../../src/simulator/hosts/ssh-keys';
import { plainTextSecrets } from '../../../src/simulator/site/encryption';
import { listMembers } from '../../../src/simulator/site/etcd';
import { servesApi } from '../../../src/simulator/site/network';
import { blocked, eventually } from '../../support/eventually';
import { specInput } from '../../support/fixtures';
import { historyOf } from '../../support/histories';
import { runCli } from '../../support/processes';
import { addDaemonSet, budget, deployment } from '../../support/workloads';
import { commonWorld, scenarioSpec } from '../shared/world';
import { operatorOf } from './operator';

/**
 * The simulator, with a checker that `stop` listens to. It offers what the lab's world does. `from` is an earlier
 * world's `snapshot()`. `startBackend` starts the simulator, and gives the Temporal and the worker to use with it.
 */
export async function startWorld(
  startBackend,
  { from = undefined, onChange = undefined, role = undefined } = {},
) {
  const changes = [];
  const quotas = {};
  let stopped = false;
  let beforeDelete;
  const backend = await startBackend({
    checked: true,
    quotas,
    role,
    saved: from?.simulator,
    async onChange(change) {
      if (change.caller !== 'worker') return;
      changes.push({ ...change, at: performance.now() });
      if (change.kind === 'DELETE virtualMachines') beforeDelete?.(change.target);
      await onChange?.(change);
    },
  });
  const { folder, simulator, temporal, worker, settings } = backend;
  const { client } = temporal;
  const { azure, site, checker, inject, lift } = simulator;
  for (const key of from?.madeByOthers ?? []) checker.madeByOthers.add(key);

  worker.restart(settings);

  const records = from?.records ?? [];
  for (const record of records)
    await client.workflow.start('clusterRecord', {
      workflowId: `cluster/${record.spec.name}`,
      taskQueue: 'slipway',
      args: [record],
    });
  const { slipway, cli, recordOf, clusters, conclude, order, disown, supersede, leaveAlone } = operatorOf({
    client,
    checker,
    // Until an operation has its lease, any change is a terminated one's.
    hasChangedSince: (time) => changes.findLast(touchesCluster)?.at > Math.max(time, worker.leasedAt()),
    countVms: (name, pool) => common.vms().filter((vm) => vm.startsWith(`${name}-${pool}-`)).length,
    runCli: (args) => runCli(args, settings),
    specs: records.map(({ spec }) => spec),
  });
  const host = (name) => Object.values(site.state.hosts).find(({ computerName }) => computerName === name);
  const common = commonWorld({ azure, settings, temporal, slipway });

  return {
    ...common,

    simulator,
    worker,
    cli,
    inject,
    lift,
    host,
    order,
    disown,
    supersede,
    conclude,
    leaveAlone,
    /** A host of the operator's own, as a spec lists it. It is set up when it is first named. */
    listed(name, index) {
      const { own, hostKey } =
        host(name) ?? addOwnHost(site, name, `192.0.2.${index}`, [publicKeyOf(simulator.state.sshKey)]);
      return { name, address: own.address, hostKey: publicKeyOf(hostKey) };
    },
    async confirmDead(cluster, node) {
      await slipway.confirmDead(cluster, node);
      host(node).own.isGivenUp = true;
    },
    expectRepair: (name) => order('repair', { name }),
    /** Resolves to when they have all expired. */
    async shortenCertificates() {
      const expiresAt = Date.now() + site.pace.ms(300);
      for (const { setup } of Object.values(site.state.hosts)) if (setup) setup.expiresAt = expiresAt;
      return expiresAt;
    },
    /** The time that maintenance windows go by. It runs on from there. */
    setClock: (time) => worker.setClock(Date.parse(time)),
    /** The worker's, so far. */
    changes,
    /** Limits in cores, which can be changed at any time. */
    quotas,
    /** As in the lab, etcd stays at one version. */
    spec(cluster) {
      const spec = scenarioSpec(cluster);
      const clusterConfiguration = { etcd: { local: { imageTag: '3.5.16-0' } } };
      return { ...spec, kubernetes: { ...spec.kubernetes, kubeadm: { clusterConfiguration } } };
    },
    historyOf: (operation) => historyOf(client, operation),
    detailsOf: async ({ workflowId }) =>
      (await client.workflow.getHandle(workflowId).query('__temporal_workflow_metadata')).currentDetails,
    killWorker: async (changed = {}) => worker.restart(Object.assign(settings, changed)),
    /** Temporal is shared here, so the record alone is lost. */
    loseTemporal: (name) => client.workflow.getHandle(`cluster/${name}`).terminate(),
    /** Puts an earlier copy of a record in its place, as restoring Temporal's database would. */
    putBackRecord: (record) =>
      client.workflow.start('clusterRecord', {
        workflowId: `cluster/${record.spec.name}`,
        taskQueue: 'slipway',
        args: [record],
        workflowIdConflictPolicy: 'TERMINATE_EXISTING',
      }),
    /** Leaves the mark that another namespace's `adopt --take-over` would. */
    takeOverElsewhere(name) {
      const { id } = common.ofType('networkSecurityGroups').find((each) => each.name === `${name}-nsg`);
      const patch = { operation: 'Merge', properties: { tags: { 'slipway-owner': 'elsewhere/1' } } };
      return common.asOthers('PATCH', `${id}/providers/Microsoft.Resources/tags/default`, patch);
    },
    authorizedKeysOf: async (name) => host(name).authorizedKeys,
    /** Scripts do not run here, so what they would have written is made from what they were given. */
    markOf: async (name) =>
      (host(name).scripts ?? [])
        .filter((each) => each.name === 'configure')
        .map(({ environment: env }) => `${env.SLIPWAY_NODE} ${env.SLIPWAY_ROLE} ${env.SLIPWAY_MASTERS}`)
        .join('\n'),
    plainSpec: (spec) => spec,
    charts: 'https://charts.example.com',
    releaseOf: async (_api, name) => Object.values(site.state.clusters)[0].releases[name],
    /** Gives a list, which grows by each host that is deleted after its unconfigure script has run. */
    watchUnconfiguring() {
      const names = [];
      const hosts = Object.values(site.state.hosts);
      beforeDelete = (name) =>
        hosts.find((each) => each.computerName === name)?.scripts?.at(-1).name === 'unconfigure' &&
        names.push(name);
      return names;
    },
    folder,
    timed: (_title, operation) => operation.result(),

    hostLeftovers: async () => Object.keys(site.state.hosts),

    async privateKeysOn(master) {
      const { cluster, encryption } = host(master).setup;
      return [...Object.values(site.state.clusters[cluster].pki).map(({ key }) => key), encryption.text].join(
        '\n',
      );
    },
    plainTextInEtcd: async () => Object.values(site.state.clusters).flatMap(plainTextSecrets),
    etcdMembers: async (master) => listMembers(site, host(master)).members,
    apiServerVersion: async (master) =>
      servesApi(site, host(master)) && host(master).setup.controlPlane.version,
    kubeadmVersion: async (name) => host(name).programs.kubeadm,
    usesOwnApiServer: async (master) => host(master).ownApi,
    isJoining: async (name) => host(name)?.jobs.join?.state === 'running',
    bootIdOf: async (name) => host(name).bootId,
    /** Each simulated host has a patch to begin with. */
    publishPatch: async () => undefined,
    isPatched: async (name) => host(name).patchedInBoot !== undefined,
    /** Holds a node's update in the middle of kubeadm's or the kubelet's restart. Resolves to a function that ends that. */
    async untilUpdateRestarts(pool) {
      await inject({ name: 'update-stalls', target: pool });
      await eventually('an update runs', () =>
        common.vms().some((name) => name.includes(`-${pool}-`) && host(name).isRestarting),
      );
      return () => lift('update-stalls');
    },
    joinsBegun: async (name) => host(name).joins,

    /** Steps take no time here, so one that is to be interrupted is held until the function that this gives is called. */
    async prolong(step, pool) {
      const name = { join: 'join-stalls', drain: 'pods-hang' }[step];
      await inject({ name, target: pool, step: step === 'join' ? 'voter' : undefined });
      return () => lift(name);
    },

    /** The next try comes at once here, so a test that must see the failure asks for `everyTry`. */
    async failNextMasterJoin({ everyTry = false } = {}) {
      lift('join-fails');
      await inject({ name: 'join-fails', target: 'master', step: 'member', times: everyTry ? undefined : 1 });
    },

    /** The lab's workload, with no traffic: that is checked in the lab alone. */
    async startLoad(api, _target, podSpec) {
      await api.create(deployment('web', 2, podSpec), budget('web', 'web'));
      await api.rolledOut('web');
    },

    async addDaemonSetBrokenOn(api, namespace, prefix) {
      await inject({ name: 'pods-crash', target: `${namespace}-${prefix}` });
      await addDaemonSet(api, namespace);
      return () => lift('pods-crash');
    },
    /** Resolves to a function that ends the hang. */
    async hangCommands(target) {
      await inject({ name: 'commands-hang', target });
      return () => lift('commands-hang');
    },
    fillEtcd: () => inject({ name: 'etcd-full' }),
    newerEtcd: '3.5.30',
    etcdVersion: async (master) => host(master).setup.controlPlane.etcd,
    specFile(name, overrides = {}) {
      writeFileSync(path.join(folder, `${name}.yaml`), stringify(specInput({ name, ...overrides })));
      return path.join(folder, `${name}.yaml`);
    },

    /** Someone else attaches a disk to a VM, and marks it to be deleted with it. */
    async attachDisk(vm, name) {
      const { id, body } = common.ofType('virtualMachines').find((each) => each.name === vm);
      const disk = { lun: 1, name, createOption: 'Empty', diskSizeGB: 8, deleteOption: 'Delete' };
      const dataDisks = [...body.properties.storageProfile.dataDisks, disk];
      const storageProfile = { ...body.properties.storageProfile, dataDisks };
      await common.asOthers('PUT', id, { ...body, properties: { ...body.properties, storageProfile } });
    },

    inGroup: (group) =>
      azure.resources().filter(({ id }) => `${id}/`.toLowerCase().includes(`/resourcegroups/${group}/`)),

    /** A create that has built the network and the gateway's VM, and waits for that VM's host key. */
    async blockedCreate(name, overrides = {}, options = {}) {
      await inject({ name: 'run-command-fails', target: name });
      const create = await slipway.create({ spec: specInput({ name, ...overrides }), ...options });
      await blocked(create);
      return create;
    },

    /** Each has `reset`, which does as the UI's button does and waits for the new run's result. */
    async workflowTasksOf({ workflowId }) {
      const { events } = await client.workflow.getHandle(workflowId).fetchHistory();
      const runId = events[0].workflowExecutionStartedEventAttributes.firstExecutionRunId;
      return events
        .filter((event) => event.workflowTaskCompletedEventAttributes)
        .map(({ eventId }) => ({
          async reset() {
            await client.workflowService.resetWorkflowExecution({
              namespace: 'default',
              workflowExecution: { workflowId, runId },
              workflowTaskFinishEventId: eventId,
              requestId: crypto.randomUUID(),
            });
            return client.workflow.getHandle(workflowId).result();
          },
        }));
    },

    async snapshot() {
      return {
        simulator: JSON.parse(JSON.stringify(simulator.state)),
        backend: backend.snapshot?.(),
        madeByOthers: [...checker.madeByOthers],
        records: await Promise.all(clusters().map(recordOf)),
      };
    },

    /** Resolves to a new node's name once its join has come to a standstill after `done` steps. */
    stalledJoin: (done) =>
      eventually(
        'a join stalls',
        () =>
          Object.values(site.state.hosts).find(
            ({ jobs }) => jobs.join?.state === 'running' && jobs.join.done >= done,
          )?.computerName,
      ),

    ...backend.overrides,

    async stop() {
      if (stopped) return;
      stopped = true;
      await conclude();
      worker.setClock(Date.now());
      for (const name of clusters()) {
        for (const id of await common.schedulesOf(name)) await client.schedule.getHandle(id).delete();
        const { holder, guests = [] } = await recordOf(name).catch(() => ({}));
        const operations = [holder ?? [], guests].flat().map(({ workflowId }) => workflowId);
        for (const id of [`autoscaler/${name}`, `auto-upgrade/${name}`, ...operations, `cluster/${name}`])
          await client.workflow
            .getHandle(id)
            .terminate()
            .catch(() => undefined);
      }
      worker.restart();
      await simulator.close();

      expect([...checker.objections]).toEqual([]);
    },
  };
}

/** Whatever changes a record writes its generation to a tag, also if it then touches no node. */
export function isOwnerMark({ kind }) {
  return /^PATCH .*tags$|^mark$/.test(kind);
}

/** A worker installs its script on a host and has its own certificate signed before it can read. A backup only reads. */
export function touchesCluster(change) {
  return (
    !isOwnerMark(change) &&
    !/^(install-script|read-snapshot)$|certificatesigningrequests/.test(change.kind) &&
    !change.target?.startsWith('slipway-access-')
  );
}
