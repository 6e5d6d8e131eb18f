import type { AddressInfo } from 'node:net';
import { exampleRole, READER } from './arm/access';
import { LostReply } from './changes';
import type { Change, Tap } from './changes';
import { Checker } from './checker';
import { nameOf } from './checker/facts';
import { azureEnvironment } from './environment';
import { Faults, isAimedAt, isEvent } from './faults';
import type { Fault } from './faults';
import { openFrontDoor } from './front-door';
import type { Controls } from './front-door';
import type { Connections } from './hosts/connections';
import { SimulatedDatacenter } from './hosts/datacenter';
import { newSshKey } from './hosts/ssh-keys';
import { overviewOf } from './overview';
import { Pace } from './pace';
import type { PaceOptions } from './pace';
import { startAzureSimulator } from './server';
import type { AzureSimulator, AzureSimulatorOptions, AzureState } from './server';
import { fillDatabase } from './site/etcd-space';
import type { Site } from './site/site';
import { emptySite } from './site/state';
import type { SiteState } from './site/state';
import { emptyObjects } from './site/storage';

const PAGE_SIZE = 20;

/** The simulator's whole state, as plain JSON. */
export interface SimulatorState {
  azure: AzureState;
  site: SiteState;
  faults: Fault[];
  /** The SSH private key with which the worker logs in to the hosts. */
  sshKey: string;
}

export interface SimulatorOptions extends PaceOptions {
  saved?: SimulatorState;
  /** The SSH private key with which the worker is to log in to the hosts. @default a new key */
  sshKey?: string;
  ports?: { azure: number; frontDoor: number };
  /** vCPU quotas, keyed by size family or `cores` for the region's total. Later changes to the object take effect. */
  quotas?: Record<string, number>;
  /** The range for public IP addresses. @default 198.51.100.0/24 */
  publicRange?: string;
  /** The worker's actions. Later changes to the list take effect. @default those of examples/role.json and Reader */
  role?: string[];
  /** Logs requests and runs the safety checker. The caller must pass the operator's orders to the checker. */
  checked?: boolean;
  /** Logs requests even without the checker. */
  keepsRequests?: boolean;
  /** Runs after a change has taken effect and before its reply is sent. Throw `LostReply` to drop the reply. */
  onChange?: (change: Change) => void | Promise<void>;
}

/** Azure with simulated hosts behind it. */
export interface Simulation extends Controls {
  azure: AzureSimulator;
  site: Site;
  connections: Connections;
  checker?: Checker;
  /** The live state, which keeps changing. Copy it to get a snapshot. */
  state: SimulatorState;
  close(): Promise<void>;
}

export interface Simulator extends Simulation {
  ports: { azure: number; frontDoor: number };
  /** The environment variables for a worker and `slipway sim`. Writes the files they name to `folder`. */
  environment(folder: string): Record<string, string>;
}

/** A simulation that workers and kubectl reach on loopback. */
export async function startSimulator(options: SimulatorOptions = {}): Promise<Simulator> {
  const simulation = await createSimulation(options, startAzureSimulator);
  const { azure, connections, site, state } = simulation;
  const door = await openFrontDoor(
    options.ports?.frontDoor ?? 0,
    connections.connect,
    simulation,
    site.faults,
  ).catch(async (error: unknown) => {
    await simulation.close();
    throw error;
  });
  const { port } = door.address() as AddressInfo;
  const url = `http://127.0.0.1:${port}`;
  return {
    ...simulation,
    ports: { azure: Number(new URL(azure.url).port), frontDoor: port },
    environment: (folder) => ({
      ...azureEnvironment(folder, azure, state.sshKey),
      SLIPWAY_PROXY_URL: url,
      SLIPWAY_MIRRORS_URL: `${url}/mirrors`,
      SLIPWAY_SIMULATOR_URL: url,
      SLIPWAY_TIME_SCALE: String(site.pace.timeScale),
    }),
    close() {
      door.close().closeAllConnections();
      return simulation.close();
    },
  };
}

/** Creates a simulation. Only `openAzure` may open a port, so a test can run the whole of it in process. */
export async function createSimulation(
  options: SimulatorOptions,
  openAzure: (options: AzureSimulatorOptions) => AzureSimulator | Promise<AzureSimulator>,
): Promise<Simulation> {
  const { ports, checked = false, onChange } = options;
  const saved = options.saved && (JSON.parse(JSON.stringify(options.saved)) as SimulatorState);
  const { site: state = emptySite(), sshKey = options.sshKey ?? newSshKey() } = saved ?? {};
  const pace = new Pace(options);
  // An earlier release modelled fewer kinds.
  for (const cluster of Object.values(state.clusters))
    cluster.objects = { ...emptyObjects(), ...cluster.objects };
  const faults = new Faults(saved?.faults);
  const watch = <T>(cause: Change | string, apply: () => T): T =>
    checker ? checker.watch(cause, apply) : apply();

  const tap: Tap = async (change, apply) => {
    const pending = watch(change, apply);
    site.settle();
    const result = await pending;
    await onChange?.(change);
    if (change.caller === 'worker' && faults.strike('reply-lost', change.target)) throw new LostReply();
    return result;
  };
  const datacenter = new SimulatedDatacenter({
    state,
    pace,
    faults,
    tap,
    onJobStep: watch,
  });
  const { site, connections } = datacenter;
  const azure = await openAzure({
    datacenter,
    pace,
    faults,
    tap,
    saved: saved?.azure,
    port: ports?.azure,
    pageSize: PAGE_SIZE,
    quotas: options.quotas,
    publicRange: options.publicRange,
    role: options.role ?? [...exampleRole(), ...READER],
    isNewSubscription: true,
    keepRequests: options.keepsRequests ?? checked,
  });
  const checker: Checker | undefined = checked ? new Checker(azure.state, state, faults) : undefined;

  site.settle();
  return {
    azure,
    site,
    connections,
    checker,
    state: { azure: azure.state, site: state, faults: faults.inForce, sshKey },
    overview: () => overviewOf(azure.state, site),
    async inject(fault) {
      const { name, target = '' } = fault;
      const { own } = state.hosts[target] ?? {};
      if (own && (name === 'power-off' || name === 'power-on'))
        await tap({ channel: 'ssh', kind: name, target, caller: 'other' }, () => {
          own.isOff = name === 'power-off';
          return own.isOff ? datacenter.stopVm(target) : datacenter.startVm(target);
        });
      else if (fault.name === 'cut-connections')
        connections.cut((host) => isAimedAt(fault, host.computerName));
      else if (fault.name === 'expire-certificates') expireCertificates(state, fault);
      else if (fault.name === 'etcd-full')
        Object.values(state.clusters)
          .filter(({ name }) => isAimedAt(fault, name))
          .forEach(fillDatabase);
      else if (isEvent(fault.name)) await actOnVm(azure, fault);
      else faults.add(fault);
      checker?.noteOutages();
      site.settle();
    },
    lift(name) {
      faults.lift(name);
      site.settle();
    },
    async close() {
      await azure.close();
      datacenter.close();
    },
  };
}

function expireCertificates({ hosts }: SiteState, fault: Fault): void {
  for (const { computerName, setup } of Object.values(hosts))
    if (setup && isAimedAt(fault, computerName)) setup.expiresAt = Date.now();
}

async function stripTags(azure: AzureSimulator, vm: string): Promise<void> {
  const nic = `${vm.replace(/Microsoft\.Compute\/virtualMachines/i, 'Microsoft.Network/networkInterfaces')}-nic`;
  const patch = { operation: 'Replace', properties: { tags: {} } };
  for (const id of [vm, nic]) {
    const { status, body } = await azure.act(
      'PATCH',
      `${id}/providers/Microsoft.Resources/tags/default`,
      patch,
    );
    if (status >= 400) throw new Error(`Azure refused strip-tags for ${id}: ${JSON.stringify(body)}`);
  }
}

async function actOnVm(azure: AzureSimulator, { name, target }: Fault): Promise<void> {
  const vm = Object.values(azure.state.resources).find(
    (each) => each.type.endsWith('/virtualMachines') && nameOf(each) === target,
  );
  if (!vm) throw new Error(`${name} needs the whole name of a VM as its target. \`slipway sim\` lists them.`);
  if (name === 'strip-tags') return stripTags(azure, vm.id);
  const { evictionPolicy } = vm.properties as { evictionPolicy?: string };
  if (name === 'evict' && !evictionPolicy) throw new Error(`${target} is not a spot VM.`);
  const action = name === 'evict' ? 'deallocate' : name === 'power-on' ? 'start' : 'powerOff';
  const { status, body } = await (name === 'delete-vm' || (name === 'evict' && evictionPolicy === 'Delete')
    ? azure.act('DELETE', vm.id)
    : azure.act('POST', `${vm.id}/${action}`));
  if (status >= 400) throw new Error(`Azure refused ${name} for ${target}: ${JSON.stringify(body)}`);
}
