import { X509Certificate } from 'node:crypto';
import type { V1ConfigMap, V1DaemonSet, V1Node, V1Pod } from '@kubernetes/client-node';
import pLimit from 'p-limit';
import { quote } from 'shell-quote';
import { parse, parseAllDocuments, parseDocument } from 'yaml';
import { messageOf } from '../../model/common/errors';
import { yamlDocuments } from '../../model/kubernetes/kubeadm';
import { releaseOf } from '../../model/kubernetes/nodes';
import type { Login } from '../../model/spec/inventory';
import { renderingDocuments } from '../../model/takeover/static-pods';
import type {
  Certificate,
  ClusterSurvey,
  FileSurvey,
  HostSurvey,
  Manifest,
  MasterSurvey,
  Settings,
  Survey,
  SurveyedMaster,
} from '../../model/takeover/survey';
import { CONCURRENT_PROBES } from '../runtime/concurrency';
import { commandFailure } from '../ssh/pool';
import type { Ssh } from '../ssh/pool';
import { asRoot, targetFor } from '../ssh/target';
import { readHostFile } from '../ssh/verbs';

const SCRIPT = readHostFile('survey.sh');
const LIMIT_SECONDS = 120;

export interface SurveyTarget {
  name: string;
  address: string;
  login: Login;
}

/** The values of each key in an answer of host/survey.sh. */
type Answer = (key: string) => string[];

/** Looks at the hosts of a running cluster, and changes nothing. It needs neither Temporal nor a claim. */
export class Surveyor {
  private readonly logins = new Map<string, Login>();

  constructor(
    private readonly ssh: Ssh,
    private readonly signal: AbortSignal,
  ) {}

  async cluster(master: Omit<SurveyTarget, 'address'>): Promise<ClusterSurvey> {
    const answer = await this.ask(master, 'cluster');
    const itemsOf = <T>(key: string): T[] => (JSON.parse(answer(key).join('')) as { items: T[] }).items;
    const stored = (key: string, file: string): Settings | undefined => {
      const text = itemsOf<V1ConfigMap>(key)[0]?.data?.[file];
      return text === undefined ? undefined : settingsIn(text);
    };
    const defaults = parseAllDocuments(answer('defaults').join('')).map((each) => each.toJS() as Settings);
    const defaultsOf = (kind: string): Settings => defaults.find((each) => each.kind === kind) ?? {};
    return {
      askedNode: /system:node:([\w.-]+)/.exec(answer('kubeletSubject').join(''))?.[1],
      nodes: itemsOf<V1Node>('nodes'),
      systemPods: itemsOf<V1Pod>('pods'),
      daemonSets: itemsOf<V1DaemonSet>('daemonSets'),
      stored: stored('kubeadm', 'ClusterConfiguration'),
      kubelet: stored('kubelet', 'kubelet') ?? {},
      kubeProxy: stored('kubeProxy', 'config.conf') ?? {},
      defaults: {
        kubelet: defaultsOf('KubeletConfiguration'),
        kubeProxy: defaultsOf('KubeProxyConfiguration'),
      },
    };
  }

  async hosts(targets: SurveyTarget[]): Promise<Omit<Survey, 'cluster'>> {
    const limit = pLimit(CONCURRENT_PROBES);
    const found = await Promise.all(
      targets.map((target) =>
        limit(() => this.host(target)).catch((error: unknown) => {
          this.signal.throwIfAborted();
          return { name: target.name, why: messageOf(error) };
        }),
      ),
    );
    return {
      hosts: found.flatMap((host) => ('why' in host ? [] : host)),
      silent: found.flatMap((host) => ('why' in host ? host : [])),
    };
  }

  /** The files at or under these paths. */
  async files(master: SurveyedMaster, paths: string[]): Promise<FileSurvey[]> {
    const answer = await this.ask(this.targetOf(master), 'files', paths);
    return answer('file').map((text) => {
      const [path = '', bytes, digest = '', firstProvider] = text.split('\n');
      return { path, bytes: Number(bytes), digest, firstProvider: firstProvider || undefined };
    });
  }

  /** The static pods that the master's own kubeadm would write. */
  async render(
    master: SurveyedMaster,
    clusterConfiguration: object,
    patches: Record<string, object[]> = {},
  ): Promise<Manifest[]> {
    const words = [
      yamlDocuments(renderingDocuments(master, clusterConfiguration)),
      ...Object.entries(patches).flatMap(([file, steps]) => [file, JSON.stringify(steps)]),
    ];
    return manifestsIn(await this.ask(this.targetOf(master), 'render', words));
  }

  private targetOf({ name }: HostSurvey): Omit<SurveyTarget, 'address'> {
    return { name, login: this.logins.get(name) as Login };
  }

  private async host(target: SurveyTarget): Promise<HostSurvey> {
    const { name, address, login } = target;
    this.logins.set(name, login);
    const answer = await this.ask(target, 'node');
    const text = (key: string): string => answer(key).join('').trim();
    return {
      name,
      address,
      kubeletCommand: text('kubeletCommand').split('\0').filter(Boolean),
      kubeletConfiguration: settingsIn(text('kubeletConfiguration')),
      kubeletDropIns: text('dropIns').split('\n').filter(Boolean),
      managedAs: text('managedAs') || undefined,
      registries: text('registries').split('\n').filter(Boolean),
      hasTunnel: text('hasTunnel') === 'yes',
      certificates: namedFiles(answer, 'certificate').flatMap(([file, pem]) =>
        pem ? certificateIn(name, file, pem) : [],
      ),
      master: answer('manifest').length > 0 ? masterIn(answer) : undefined,
    };
  }

  private async ask(
    { name, login }: Omit<SurveyTarget, 'address'>,
    verb: string,
    words: string[] = [],
  ): Promise<Answer> {
    const encoded = words.map((word) => Buffer.from(word).toString('base64'));
    const command = asRoot(login.user, quote(['bash', '-s', `survey-${verb}`, ...encoded]));
    const output = await this.ssh.exec(targetFor(name, login), command, SCRIPT, this.signal, {
      limitMs: 1000 * LIMIT_SECONDS,
      overdue: () => new Error(`${name} has not finished the command ${verb} in ${LIMIT_SECONDS} s`),
    });
    const lines = output.stdout.split('\n');
    if (output.code !== 0 || !lines.includes('end=yes'))
      throw commandFailure(`The survey of ${name}`, output);
    return (key) =>
      lines.flatMap((line) =>
        line.startsWith(`${key}=`) ? Buffer.from(line.slice(key.length + 1), 'base64').toString() : [],
      );
  }
}

/** Reads YAML as Kubernetes does. It throws no error, which would quote the text. */
function settingsIn(yaml: string): Settings {
  return (parse(yaml, { version: '1.1', uniqueKeys: false, logLevel: 'silent' }) as Settings | null) ?? {};
}

function namedFiles(answer: Answer, key: string): [file: string, content: string][] {
  return answer(key).map((text) => [text.slice(0, text.indexOf('\n')), text.slice(text.indexOf('\n') + 1)]);
}

function manifestsIn(answer: Answer): Manifest[] {
  return namedFiles(answer, 'manifest').map(([file, yaml]) => ({
    file,
    pod: parseDocument(yaml, { uniqueKeys: false }).errors.length > 0 ? undefined : settingsIn(yaml),
  }));
}

function certificateIn(node: string, file: string, pem: string): Certificate {
  const { subject, validTo, fingerprint256: fingerprint, subjectAltName = '' } = new X509Certificate(pem);
  const names = [...subjectAltName.matchAll(/(?:DNS|IP Address):([^,]+)/g)].map(([, name = '']) => name);
  return { node, file, expiresAt: new Date(validTo).toISOString(), subject, fingerprint, names };
}

function masterIn(answer: Answer): MasterSurvey {
  const json = (key: string): unknown => JSON.parse(answer(key).join('') || 'null') ?? undefined;
  return {
    manifests: manifestsIn(answer),
    missingKeys: answer('missingKey').map((key) => key.trim()),
    kubeadmVersion: releaseOf(answer('kubeadmVersion').join('').trim()) || undefined,
    etcdMembers: (json('etcdMembers') as { members: MasterSurvey['etcdMembers'] } | undefined)?.members,
    etcdStatus: json('etcdStatus') as MasterSurvey['etcdStatus'],
  };
}
