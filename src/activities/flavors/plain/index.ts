import { activityInfo } from '@temporalio/activity';
import pLimit from 'p-limit';
import type { Machine, Membership } from '../../../model/cluster/node';
import { poolRecord } from '../../../model/cluster/record';
import { Blocked, messageOf, SlipwayError } from '../../../model/common/errors';
import { GATEWAY_POOL } from '../../../model/common/names';
import { closed } from '../../../model/common/obstacle';
import type { Verdict } from '../../../model/common/obstacle';
import { BOH_PROFILE } from '../../../model/spec/flavor-profile';
import type { ClusterContext, LeasedContext } from '../../context/cluster';
import { hostSetup } from '../../context/host-configuration';
import { CONCURRENT_HOSTS } from '../../runtime/concurrency';
import { Unanswered } from '../../runtime/deadline';
import { withoutSecrets } from '../../runtime/redact';
import type { ClusterView, Flavor } from '../flavor';
import type { FlavorDefinition } from './definition';
import { hostOf, listHosts, runSpecScript } from './host';
import { drain, unconfigureAll, workHasLeft } from './leave';

/**
 * Attempts at a failing configure script before a create fails. More retries would not help, and a cluster that is
 * being created cannot be given another script.
 */
const TRIES_IN_A_CREATE = 3;

/** "Bunch of hosts": a flavor whose hosts run only the spec's scripts. */
export const boh: Flavor = { ...plainFlavor({ name: 'boh' }), profile: BOH_PROFILE };

/** Builds a flavor of independent hosts. Each host's join stage is kept in its VM's tags. */
export function plainFlavor(definition: FlavorDefinition): Flavor {
  const { counts = BOH_PROFILE.counts, sizes = BOH_PROFILE.sizes, image = BOH_PROFILE.image } = definition;
  return {
    profile: { counts, sizes, image, quorum: false, sections: ['scripts', 'settings'] },
    nodes: {
      prepare: (cluster, machine) =>
        cluster.hosts.runJob(machine, 'prepare-plain', hostSetup(cluster, machine.pool), 'prepare'),
      configure: (cluster, machine) => configure(definition, cluster, machine),
      async join(cluster, machine) {
        await definition.join?.(hostOf(cluster, machine));
        await cluster.provider.annotate(machine.name, 'joinStage', (joinStage = 'joined') => joinStage);
      },
      validate: (cluster, machine) => healthOf(definition, cluster, machine),
      accept: ({ provider }, { name }) => provider.annotate(name, 'joinStage', () => 'valid'),
      inPlace: {
        drain: async (cluster, machine, { forced }) =>
          forced ? 'open' : workHasLeft(definition, hostOf(cluster, machine)),
      },
      async retire({ provider }, { name, vm }) {
        if (vm === 'running') await provider.annotate(name, 'retirement', (begun = 'draining') => begun);
      },
      drain: (cluster, machine, { forced }) => drain(definition, cluster, machine, forced),
      reinstate: ({ provider }, { name }) => provider.annotate(name, 'retirement', () => undefined),
    },
    state: (cluster, machines) => state(definition, cluster, machines),
    async configure(cluster) {
      await definition.configureCluster?.((await listHosts(cluster)).map((each) => hostOf(cluster, each)));
    },
    unconfigure: (cluster) => unconfigureAll(definition, cluster),
  };
}

async function configure(
  definition: FlavorDefinition,
  cluster: LeasedContext,
  machine: Machine,
): Promise<void> {
  const { record } = cluster;
  const host = hostOf(cluster, machine);
  try {
    await runSpecScript(host, 'configure', poolRecord(record, machine.pool).template.script);
    await definition.configure?.(host);
  } catch (error) {
    if (!(error instanceof Blocked) || record.lifecycle !== 'creating') throw error;
    const reason = withoutSecrets(error.obstacle.reason);
    if (activityInfo().attempt < TRIES_IN_A_CREATE) throw new Error(reason, { cause: error });
    throw new SlipwayError(
      'Failed',
      `Cluster ${cluster.name}: ${reason}Fix the script, and create it again.`,
    );
  }
}

async function healthOf(
  { validate }: FlavorDefinition,
  cluster: ClusterContext,
  machine: Machine,
): Promise<Verdict> {
  const problem = await cluster.hosts
    .call(machine, 'ping', {})
    .then(() => validate?.(hostOf(cluster, machine)))
    .catch((error: unknown) => {
      if (error instanceof Unanswered) throw error;
      return messageOf(error);
    });
  return problem
    ? closed(`Host ${machine.name} is not healthy: ${problem.slice(0, 500)}`, 'Look at it with slipway logs.')
    : 'open';
}

async function state(
  definition: FlavorDefinition,
  cluster: ClusterContext,
  machines: Machine[],
): Promise<ClusterView> {
  const membershipOf = async (listed: Machine): Promise<[string, Membership]> => {
    // Tags in a listing can be out of date, so read a joining or leaving node directly: its tags are changing.
    const isSettled = listed.marks?.joinStage === 'valid' && !listed.marks.retirement;
    const machine = isSettled ? listed : await cluster.provider.readMachine(listed);
    const { joinStage = 'unjoined', retirement } = machine.marks ?? {};
    const isUp = joinStage !== 'unjoined' && machine.vm === 'running';
    const ready = isUp && (await healthOf(definition, cluster, machine).catch(messageOf)) === 'open';
    return [machine.name, { joinStage, retirement, ready }];
  };
  const limit = pLimit(CONCURRENT_HOSTS);
  const nodes = machines.filter(({ pool }) => pool !== GATEWAY_POOL);
  return {
    memberships: new Map(await Promise.all(nodes.map((node) => limit(membershipOf, node)))),
    vacancies: [],
  };
}
