import { createHash, randomBytes } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { PatchStrategy, setHeaderOptions } from '@kubernetes/client-node';
import pLimit from 'p-limit';
import { withAddress } from '../../../model/cluster/node';
import type { Machine, NodeState } from '../../../model/cluster/node';
import { kubernetesOf } from '../../../model/cluster/record';
import { Blocked } from '../../../model/common/errors';
import { MASTER_POOL } from '../../../model/common/names';
import { closed, firstClosed } from '../../../model/common/obstacle';
import type { Verdict } from '../../../model/common/obstacle';
import { hasOwnEncryption } from '../../../model/kubernetes/control-plane-defaults';
import {
  allKeys,
  encryptionConfiguration,
  isPlainText,
  damagedKeys,
  keyAfter,
  keysAfter,
  keysIn,
  newestKey,
} from '../../../model/kubernetes/encryption';
import type { EncryptionKey, RotationStep } from '../../../model/kubernetes/encryption';
import { apiUrl } from '../../../model/kubernetes/kubeadm';
import type { ClusterContext } from '../../context/cluster';
import { pagesOf, unless } from '../../kubernetes/nodes';
import { CONCURRENT_WRITES } from '../../runtime/concurrency';
import { showingWait } from '../../runtime/reports';
import { untilOpen, waitUpTo } from '../../runtime/wait';
import { askMasters, FAILED_HOST_LIMIT_MS, kubernetesApi } from './control-plane';

/** An API server looks for a new file once a minute. */
const RELOAD_LIMIT_MS = 180_000;
const SECRETS_PER_PAGE = 100;

interface KeyHolder {
  master: Machine;
  configuration: string;
  keys: EncryptionKey[];
}

/** The keys that a cluster's masters have, and the steps that change them. */
export class Keyring {
  private constructor(
    private readonly cluster: ClusterContext,
    private readonly holders: KeyHolder[],
    /** The members of etcd that an earlier release made, whose API servers take no key. */
    readonly mastersWithoutKeys: string[],
  ) {}

  /** Every member of etcd must answer: one that missed a step could not read Secrets when it came back. */
  static async read(cluster: ClusterContext, nodes: NodeState[]): Promise<Keyring> {
    const holders: KeyHolder[] = [];
    const mastersWithoutKeys: string[] = [];
    for (const master of nodes.filter(({ pool }) => pool === MASTER_POOL)) {
      const isUp = master.vm === 'running' && master.hostKey !== undefined;
      if (!isUp && master.member)
        throw new Blocked(
          closed(
            `Master ${master.name} is off or gone, and every master must get the encryption key.`,
            'Start it, or cancel and have slipway apply replace it.',
          ),
        );
      // One of an earlier release may have been given a file of keys that its API server does not use yet.
      if (master.retirement === 'updating')
        throw new Blocked(
          closed(
            `Master ${master.name} is half updated, and every master must get the encryption key.`,
            `Cancel, and finish that with slipway upgrade ${cluster.name}.`,
          ),
        );
      const holder = isUp ? await readHolder(cluster, master) : undefined;
      if (holder) holders.push(holder);
      else if (master.member) mastersWithoutKeys.push(master.name);
    }
    return new Keyring(cluster, holders, mastersWithoutKeys);
  }

  get hasPlainText(): boolean {
    return allKeys(this.lists).some(isPlainText);
  }

  /** Has one master make a key, unless an earlier attempt of this run has. No API server writes with it yet. */
  async makeKey(runId: string): Promise<void> {
    const [first] = this.holders;
    const keys = allKeys(this.lists);
    const mark = createHash('sha256').update(runId).digest('hex').slice(0, 8);
    if (first && !keys.some(({ name }) => name.includes(mark)))
      await this.write(first, [...first.keys, keyAfter(keys, mark + randomBytes(2).toString('hex'))]);
  }

  /** Takes a step on every master, and waits until each API server has loaded it. */
  async advance(step: RotationStep): Promise<void> {
    const { lists, holders, cluster } = this;
    for (const holder of holders) {
      const keys = keysAfter(step, holder.keys, lists);
      // An API server that was starting while its file was written shows that it has it only by loading it again.
      if (!isDeepStrictEqual(keys, holder.keys) || (await this.loadedOn(holder)) !== 'open')
        await this.write(holder, keys);
    }
    await untilOpen(
      async () => firstClosed(await Promise.all(holders.map((holder) => this.loadedOn(holder)))),
      waitUpTo(cluster.services.intervals, RELOAD_LIMIT_MS),
    );
  }

  /** Reads etcd itself, and throws unless every Secret there is under the newest key. */
  async assertRewritten(): Promise<void> {
    const { cluster, holders, lists } = this;
    const serving = await askMasters(
      cluster,
      async (master) => {
        if (!(await cluster.hosts.call(master, 'etcd-serves', {})).serves)
          throw new Error(`etcd on ${master.name} has no quorum`);
        return master;
      },
      holders.map(({ master }) => master),
    );
    await cluster.hosts.runJob(
      serving,
      'check-secrets',
      { key: newestKey(lists).name },
      'The check of the Secrets in etcd',
    );
  }

  private get lists(): EncryptionKey[][] {
    return this.holders.map(({ keys }) => keys);
  }

  private async write(holder: KeyHolder, keys: EncryptionKey[]): Promise<void> {
    const { master, configuration: replaces } = holder;
    const input = { configuration: encryptionConfiguration(keys), replaces };
    await this.cluster.hosts.call(master, 'write-encryption-keys', input);
    Object.assign(holder, await readHolder(this.cluster, master));
  }

  private async loadedOn({ master }: KeyHolder): Promise<Verdict> {
    const url = apiUrl(withAddress(master).address);
    return (await this.cluster.hosts.call(master, 'encryption-keys-loaded', { url })).loaded
      ? 'open'
      : closed(
          `The API server on ${master.name} has not loaded its new encryption keys.`,
          'That takes up to a minute. After that, look at its log.',
        );
  }
}

async function readHolder({ hosts }: ClusterContext, master: Machine): Promise<KeyHolder | undefined> {
  const { configuration } = await hosts.call(master, 'read-encryption-keys', {});
  if (configuration === undefined) return undefined;
  const keys = keysIn(configuration);
  if (keys) return { master, configuration, keys };
  throw new Blocked(damagedKeys(master.name));
}

/** Whether these masters keep every Secret encrypted. Undefined if none answers, or the keys are not Slipway's. */
export async function encryptsSecrets(
  cluster: ClusterContext,
  masters: Machine[],
): Promise<boolean | undefined> {
  if (hasOwnEncryption(kubernetesOf(cluster.record))) return undefined;
  const replies = await Promise.all(
    masters.map((master) => cluster.hosts.tryCall(master, 'read-encryption-keys', {}, FAILED_HOST_LIMIT_MS)),
  );
  const answers = replies.flatMap((reply) => reply ?? []);
  return answers.length === 0
    ? undefined
    : answers.every(({ configuration }) => keysIn(configuration ?? '')?.some(isPlainText) === false);
}

/** An empty patch changes nothing in a Secret, but has the API server store it under its first key. */
export async function rewriteSecrets(cluster: ClusterContext): Promise<void> {
  const { core } = await kubernetesApi(cluster);
  // All are listed first, because a list cannot be continued after five minutes.
  const secrets: { namespace: string; name: string }[] = [];
  const pages = pagesOf((_continue) =>
    core.listSecretForAllNamespaces({ limit: SECRETS_PER_PAGE, _continue }),
  );
  for await (const page of pages)
    for (const { metadata } of page)
      secrets.push({ namespace: metadata?.namespace ?? '', name: metadata?.name ?? '' });

  const limit = pLimit(CONCURRENT_WRITES);
  const asMergePatch = setHeaderOptions('Content-Type', PatchStrategy.MergePatch);
  const rewrite = async (secret: (typeof secrets)[number]): Promise<void> => {
    await unless(404, core.patchNamespacedSecret({ ...secret, body: {} }, asMergePatch));
  };
  await showingWait(
    closed(`${secrets.length} Secrets are being rewritten.`, 'Wait.'),
    cluster.services.intervals.retryMs,
    () => Promise.all(secrets.map((secret) => limit(rewrite, secret))).finally(() => limit.clearQueue()),
  );
}
