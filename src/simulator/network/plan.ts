import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import type { Reference, ResourceType } from '../arm/cloud';
import { keyOf, rootIdOf, sameId } from '../arm/ids';
import type { Resource } from '../arm/state';
import type { Store } from '../arm/store';
import type { BalancerRulePlan, Datacenter, NicPlan, SecurityRulePlan, SubnetPlan } from '../datacenter';
import { balancerRules, frontends, probes } from './load-balancers';
import { natGateways } from './nat-gateways';
import { ipConfigurations, networkInterfaces } from './network-interfaces';
import { publicAddresses } from './public-addresses';
import { routes } from './route-tables';
import { DEFAULT_RULES, securityRules, SERVICE_TAG } from './security-groups';
import type { SecurityRule } from './security-groups';
import { cidrOf, subnets, virtualNetworks } from './virtual-networks';

/** The service tags that can match traffic. No address in the datacenter belongs to any other tag. */
const PLANNED_TAGS = ['VirtualNetwork', 'Internet', 'AzureLoadBalancer'];

// A plan has every NIC, so a large network's changes are gathered for a while.
const NICS_WITHOUT_REST = 200;
const NICS_PER_MS_OF_REST = 5;

/** Sends the datacenter one network plan at a time. Changes made while it is busy are batched into the next plan. */
export function networkApplier(store: Store, datacenter: Datacenter): () => Promise<void> {
  const inTurn = pLimit(1);
  let waiting: Promise<void> | undefined;
  let restMs = 0;
  return () =>
    (waiting ??= inTurn(async () => {
      if (restMs > 0) await sleep(restMs);
      waiting = undefined;
      const nics = nicPlans(store);
      restMs = nics.length > NICS_WITHOUT_REST ? nics.length / NICS_PER_MS_OF_REST : 0;
      return datacenter.applyNetwork({
        subnets: subnetPlans(store),
        nics,
        balancerRules: balancerRulePlans(store),
      });
    }));
}

/** Lists the resources that are not being deleted, so that a resource leaves the plan before it leaves the store. */
function live<P extends object>(store: Store, type: ResourceType<P>, scopeId?: string): Resource<P>[] {
  return store.list(type, scopeId).filter(({ provisioningState }) => provisioningState !== 'Deleting');
}

function publicAddress(store: Store, target: Reference | undefined): string | undefined {
  return store.find(publicAddresses, target?.id)?.properties.ipAddress;
}

function subnetPlans(store: Store): SubnetPlan[] {
  return live(store, subnets).map(({ id, properties }) => {
    const { networkSecurityGroup, routeTable, natGateway } = properties;
    const ownRules = networkSecurityGroup && live(store, securityRules, networkSecurityGroup.id);
    const rules = ownRules && [...ownRules.map((rule) => rule.properties), ...Object.values(DEFAULT_RULES)];
    return {
      id: keyOf(id),
      cidr: cidrOf(properties),
      vnetCidrs: store.find(virtualNetworks, rootIdOf(id))?.properties.addressSpace.addressPrefixes ?? [],
      securityRules: rules
        ?.map(securityRulePlan)
        .filter(({ sources, destinations }) => sources.length && destinations.length)
        .sort((a, b) => a.priority - b.priority),
      routes: (routeTable ? live(store, routes, routeTable.id) : []).flatMap(({ properties: route }) =>
        route.nextHopIpAddress ? { cidr: route.addressPrefix, nextHop: route.nextHopIpAddress } : [],
      ),
      natAddress: publicAddress(
        store,
        store.find(natGateways, natGateway?.id)?.properties.publicIpAddresses?.[0],
      ),
    };
  });
}

function plannedAddresses(prefix: string): string[] {
  return SERVICE_TAG.test(prefix) ? PLANNED_TAGS.filter((tag) => sameId(tag, prefix)) : [prefix];
}

function securityRulePlan(rule: SecurityRule): SecurityRulePlan {
  const either = (one: string | undefined, many: string[]): string[] => (one ? [one] : many);
  return {
    priority: rule.priority,
    direction: rule.direction,
    access: rule.access,
    protocol: rule.protocol,
    sources: either(rule.sourceAddressPrefix, rule.sourceAddressPrefixes).flatMap(plannedAddresses),
    destinations: either(rule.destinationAddressPrefix, rule.destinationAddressPrefixes).flatMap(
      plannedAddresses,
    ),
    destinationPorts: either(rule.destinationPortRange, rule.destinationPortRanges),
  };
}

function nicPlans(store: Store): NicPlan[] {
  return live(store, ipConfigurations).flatMap(({ id, properties }) => {
    const nic = store.find(networkInterfaces, rootIdOf(id));
    if (!nic || !properties.privateIPAddress) return [];
    return {
      id: keyOf(nic.id),
      subnetId: keyOf(properties.subnet.id),
      address: properties.privateIPAddress,
      publicAddress: publicAddress(store, properties.publicIPAddress),
      ipForwarding: nic.properties.enableIPForwarding,
    };
  });
}

function balancerRulePlans(store: Store): BalancerRulePlan[] {
  const configurations = live(store, ipConfigurations);
  return live(store, balancerRules).flatMap(({ id, properties: rule }) => {
    const frontend = store.find(frontends, rule.frontendIPConfiguration.id)?.properties;
    const address = frontend?.privateIPAddress ?? publicAddress(store, frontend?.publicIPAddress);
    // The datacenter balances only TCP, so a plan's rules have no protocol.
    if (!address || rule.protocol !== 'Tcp') return [];
    const pool = rule.backendAddressPool;
    const backends = configurations.filter(({ uses }) => pool && uses.includes(keyOf(pool.id)));
    const probe = store.find(probes, rule.probe?.id)?.properties;
    return {
      id: keyOf(id),
      frontend: { address, port: rule.frontendPort, public: !frontend?.subnet },
      backendAddresses: backends.flatMap(({ properties }) => properties.privateIPAddress ?? []),
      backendNicIds: backends.map((backend) => keyOf(rootIdOf(backend.id))),
      backendPort: rule.backendPort,
      probe: probe && {
        protocol: probe.protocol,
        port: probe.port,
        path: probe.requestPath,
        intervalSeconds: probe.intervalInSeconds,
        // Azure accepts numberOfProbes but ignores it.
        // https://learn.microsoft.com/en-us/azure/load-balancer/whats-new#known-issues
        threshold: probe.probeThreshold,
      },
    };
  });
}
