import { z } from 'zod';
import { parse } from '../common/parse';
import type { Problem } from '../common/parse';
import { milliseconds, repeats, unless } from '../common/schema-fields';
import { amountOf } from '../kubernetes/quantity';
import { groupName, renderObjects } from './render';
import type { WorkloadObject } from './render';
import { workloadFields } from './schema';
import type { Container, WorkloadSpec, WorkloadSpecInput } from './schema';

/**
 * A group's controller keeps a copy of itself in an annotation, and Kubernetes limits annotations
 * to 256 KiB in all.
 */
const MAX_BYTES = 50_000;
const TOO_LONG = `is over ${MAX_BYTES} bytes as JSON, with its defaults. Move long text to a ConfigMap`;

/**
 * A StatefulSet's name plus a hash must fit in a label of its pods, which is limited to 63 characters.
 * @see https://github.com/kubernetes/kubernetes/issues/64023
 */
const MAX_GROUP_NAME = 52;

export const workloadSpec: z.ZodType<WorkloadSpec, WorkloadSpecInput> = z
  .custom<WorkloadSpecInput>(fits, TOO_LONG)
  .pipe(workloadFields)
  .pipe(
    z.custom<WorkloadSpec>().superRefine((workload, context) => {
      for (const problem of problemsOf(workload)) context.addIssue({ code: 'custom', ...problem });
    }),
  );

/** Checks a workload and fills in its defaults. The error names every wrong field by its path. */
export function validateWorkload(input: unknown, what = 'The workload'): WorkloadSpec {
  return parse(workloadSpec, input, what);
}

/** The Kubernetes objects of a workload, as plain data. */
export function renderWorkload(input: WorkloadSpecInput): WorkloadObject[] {
  return JSON.parse(JSON.stringify(renderObjects(validateWorkload(input)))) as WorkloadObject[];
}

function fits(workload: unknown): boolean {
  return new TextEncoder().encode(JSON.stringify(workload)).length <= MAX_BYTES;
}

function problemsOf(workload: WorkloadSpec): Problem[] {
  const { containers, volumes, claims, services, coordinates, rollout } = workload;
  const mountable = new Set([...volumes, ...claims].map(({ name }) => name));
  return [
    ...unless(fits(workload), TOO_LONG),
    ...unless(
      milliseconds(rollout.soak) < milliseconds(rollout.readyTimeout),
      'must be shorter than readyTimeout',
      'rollout',
      'soak',
    ),
    ...unique(containers, 'name', 'containers'),
    ...containers.flatMap((container, index) => containerProblems(container, index, mountable)),
    ...unique(volumes, 'name', 'volumes'),
    ...volumes.flatMap(({ items }, index) => unique(items, 'path', 'volumes', index, 'items')),
    ...unique(claims, 'name', 'claims'),
    ...claims.flatMap(({ name }, index) =>
      unless(
        !volumes.some((volume) => volume.name === name),
        'is the name of a volume too',
        'claims',
        index,
        'name',
      ),
    ),
    ...unique(services, 'name', 'services'),
    ...services.flatMap((service, index) => serviceProblems(workload, service, index)),
    ...unique(coordinates, 'group', 'coordinates'),
    ...coordinates.flatMap(({ group }, index) =>
      unless(
        groupName(workload, group).length <= MAX_GROUP_NAME,
        `makes the name ${groupName(workload, group)}, which is over ${MAX_GROUP_NAME} characters`,
        'coordinates',
        index,
        'group',
      ),
    ),
  ];
}

function unique<K extends string>(items: Record<K, string>[], key: K, ...path: Problem['path']): Problem[] {
  return repeats(
    items,
    (item) => item[key],
    (item, index) => ({ path: [...path, index, key], message: `${item[key]} is there twice` }),
  );
}

function containerProblems(
  { mounts, requests, limits }: Container,
  index: number,
  mountable: Set<string>,
): Problem[] {
  const path = ['containers', index];
  const limitOf: Record<string, string | undefined> = limits;
  return [
    ...unique(mounts, 'path', ...path, 'mounts'),
    ...mounts.flatMap(({ volume }, at) =>
      unless(
        mountable.has(volume),
        `there is no volume or claim named ${volume}`,
        ...path,
        'mounts',
        at,
        'volume',
      ),
    ),
    ...Object.entries(requests).flatMap(([resource, request = '0']) => {
      const limit = limitOf[resource] ?? request;
      return unless(
        amountOf(request) <= amountOf(limit),
        `is over its limit of ${limit}`,
        ...path,
        'requests',
        resource,
      );
    }),
  ];
}

function serviceProblems(
  workload: WorkloadSpec,
  { name, type, ports }: WorkloadSpec['services'][number],
  index: number,
): Problem[] {
  const path = ['services', index];
  const isTaken =
    workload.claims.length > 0 &&
    workload.coordinates.some(({ group }) => groupName(workload, group) === name);
  const numbers = ports.map(({ port, protocol }) => ({ port: `${port}/${protocol}` }));
  const sameNumbers = unique(numbers, 'port', ...path, 'ports');
  const earlierPorts = workload.services.slice(0, index).flatMap((service) => service.ports);
  return [
    ...unless(!isTaken, "is the name of a group's own Service", ...path, 'name'),
    ...(sameNumbers.length > 0 ? sameNumbers : unique(ports, 'name', ...path, 'ports')),
    ...ports.flatMap(({ nodePort }, at) =>
      unless(
        !nodePort || !earlierPorts.some((other) => other.nodePort === nodePort),
        "is another Service's too",
        ...path,
        'ports',
        at,
        'nodePort',
      ),
    ),
    ...ports.flatMap(({ nodePort }, at) =>
      unless(
        !nodePort || type !== 'ClusterIP',
        'needs the type NodePort or LoadBalancer',
        ...path,
        'ports',
        at,
        'nodePort',
      ),
    ),
  ];
}
