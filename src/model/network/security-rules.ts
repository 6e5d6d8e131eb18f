import type { NetworkSecurityGroup, SecurityRule } from '@azure/arm-network';
import stableJson from 'fast-json-stable-stringify';
import { isSame } from '../graph';
import type { Resource } from '../graph';
import { GATEWAY_POOL, MASTER_POOL } from '../names';
import { entryName } from '../ownership';
import type { ClusterRecord } from '../record';
import type { ClusterSpec } from '../spec';
import { API_PORT } from './addresses';
import { routesPods, securityGroupOf } from './parts';
import { FIRST_PRIORITY } from './schema';
import type { SecurityRuleSpec } from './schema';
import { rangesOf } from './subnets';

const SSH_RULE = 'slipway-ssh';
const API_RULE = 'slipway-api';

/** Those of the inbound rules for SSH, the API and pods, whether the spec needs them or not. */
export function ownPriorities({ network }: ClusterSpec): [number, number, number] {
  const first = network.securityGroup?.priority ?? FIRST_PRIORITY;
  return [first, first + 1, first + 2];
}

/** Slipway's rules and the spec's, each under its name in Azure. */
export function securityRulesOf(
  record: ClusterRecord,
): (Omit<SecurityRuleSpec, 'sources' | 'destinations'> & Parties)[] {
  const { spec } = record;
  const { allowedCidrs, apiServer, podCidr, securityRules } = spec.network;
  const [ssh, api, pods] = ownPriorities(spec);
  const allow = { direction: 'Inbound', access: 'Allow', protocol: 'Tcp', sources: allowedCidrs } as const;
  const rules = [
    spec.gateways.count > 0 && {
      ...allow,
      name: SSH_RULE,
      priority: ssh,
      destinations: rangesOf(record, GATEWAY_POOL),
      ports: ['22'],
    },
    apiServer === 'public' && {
      ...allow,
      name: API_RULE,
      priority: api,
      destinations: rangesOf(record, MASTER_POOL),
      ports: [String(API_PORT)],
    },
    routesPods(spec) && {
      ...allow,
      name: 'slipway-pods',
      priority: pods,
      protocol: '*' as const,
      sources: [podCidr],
      destinations: [podCidr],
      ports: ['*'],
    },
    // With the priority in its name, a rule that moves is removed first, and two can change places.
    ...securityRules.map(({ name, destinations = ['*'], ...rule }) => ({
      ...rule,
      name: `slipway-${rule.direction.toLowerCase()}-${rule.priority}-${name}`,
      destinations,
    })),
  ];
  return rules.flatMap((rule) =>
    rule ? { ...rule, name: entryName(record, securityGroupOf(spec), rule.name) } : [],
  );
}

interface Parties {
  sources: string[];
  destinations: string[];
}

export function ruleResources(record: ClusterRecord, group: Resource): Resource[] {
  return securityRulesOf(record).map(({ name, sources, destinations, ports, ...terms }) => {
    // Azure takes a tag or "*" only in the singular field.
    const body: SecurityRule = {
      ...terms,
      ...(sources.length === 1 ? { sourceAddressPrefix: sources[0] } : { sourceAddressPrefixes: sources }),
      ...(destinations.length === 1
        ? { destinationAddressPrefix: destinations[0] }
        : { destinationAddressPrefixes: destinations }),
      sourcePortRange: '*',
      ...(ports.length === 1 ? { destinationPortRange: ports[0] } : { destinationPortRanges: ports }),
    };
    return {
      kind: 'securityRules',
      name,
      parent: securityGroupOf(record.spec),
      needs: [group],
      body,
      mend: (found) => (essenceOf(found) === essenceOf(body) ? undefined : body),
    };
  });
}

function either(one?: string, many: string[] = []): string[] {
  return one ? [one] : many.toSorted();
}

function essenceOf(rule: SecurityRule): string {
  return stableJson([
    rule.priority,
    rule.direction,
    rule.access,
    rule.protocol,
    either(rule.sourceAddressPrefix, rule.sourceAddressPrefixes),
    either(rule.destinationAddressPrefix, rule.destinationAddressPrefixes),
    either(rule.destinationPortRange, rule.destinationPortRanges),
  ]).toLowerCase();
}

/** The ranges that the security group was last given as `allowedCidrs`, if a rule shows them. */
export function admittedBy(record: ClusterRecord, group?: NetworkSecurityGroup): string[] | undefined {
  const names = [SSH_RULE, API_RULE].map((name) => entryName(record, securityGroupOf(record.spec), name));
  const rule = group?.securityRules?.find(({ name }) => names.some((each) => isSame(each, name)));
  return rule && either(rule.sourceAddressPrefix, rule.sourceAddressPrefixes);
}
