import uniq from 'lodash/uniq';
import { CONTROL_PLANE_FILE } from '../spec/host-rules';
import { filePath } from '../spec/host-schema';
import { flagsOf, isUnder, mountedFrom, PROGRAMS, volumesOf } from '../spec/kubeadm-flags';
import { filesReadBy, isThereAnyway } from '../spec/passed-on-files';
import { MAX_SHARED_FILES } from '../spec/schema';
import { mountsOf } from './static-pods';
import type { FileSurvey, SurveyedMaster } from './survey';

// Any file that the control plane reads may be secret, so the spec gets only its path.

/** Backups and joins hold these files in memory. */
const LARGEST_BYTES = 256 * 1024;

/** Logs, and kubeadm's own files for one master, which a mount of all of /etc/kubernetes would bring along. */
const PER_MASTER =
  /^\/etc\/kubernetes\/((tmp|kubelet\.conf\.d)\/|manifests\/(etcd|kube-(apiserver|controller-manager|scheduler))\.yaml$)|\.log$/;

/** What belongs to a host's system, or to no one host at all. A flag's file elsewhere in /usr or /etc/ssl is the owner's. */
const OF_THE_SYSTEM =
  /^\/(run|var\/run|dev|proc|sys|usr\/share)\/|^\/etc\/(ssl\/certs\/ca-certificates\.crt|resolv\.conf|localtime|hosts)$/;

export interface Sharing {
  sharedFiles: string[];
  /** Those that are not the same on all masters. */
  differing: string[];
  /** The files that are not shared, because they are large or the masters do not have the same. */
  ofEachMaster: string[];
}

function filesOfFlags(clusterConfiguration: object): string[] {
  return PROGRAMS.flatMap((program) =>
    flagsOf(clusterConfiguration, program)
      .flatMap(filesReadBy)
      .map((path) => mountedFrom(clusterConfiguration, program, path) ?? path),
  );
}

function ownersFilesOfFlags(clusterConfiguration: object): string[] {
  return filesOfFlags(clusterConfiguration).filter(
    (path) => !OF_THE_SYSTEM.test(path) && !CONTROL_PLANE_FILE.test(path),
  );
}

/**
 * The files that flags name, and the folders whose files those may name in turn. The owner's own static pods are among
 * them with their mounts, since one such as kube-vip may serve the API's endpoint.
 */
export function pathsToSurvey(clusterConfiguration: object, masters: SurveyedMaster[]): string[] {
  const mounted = PROGRAMS.flatMap((program) => volumesOf(clusterConfiguration, program)).map(
    ({ hostPath }) => String(hostPath),
  );
  const ofOwnPods = masters
    .flatMap(({ master }) => master.manifests)
    .flatMap(({ file, pod }) =>
      PER_MASTER.test(file)
        ? []
        : [
            file,
            ...mountsOf(pod ?? {}).flatMap(({ hostPath }) => (isUnder(hostPath, '/etc') ? hostPath : [])),
          ],
    );
  const others = ['/etc/kubernetes/pki', ...mounted, ...ofOwnPods].filter(
    (path) =>
      ![path, `${path}/`].some((each) => isThereAnyway(each) || OF_THE_SYSTEM.test(each)) &&
      !isUnder(path, '/var/log') &&
      !isUnder('/etc', path),
  );
  return uniq([...ownersFilesOfFlags(clusterConfiguration), ...others]);
}

/** `found` has a list for each master. A file that a flag names is shared even if it differs between them. */
export function sharedFilesOf(clusterConfiguration: object, found: FileSurvey[][]): Sharing {
  const named = ownersFilesOfFlags(clusterConfiguration);
  const copiesOf = (path: string): FileSurvey[] =>
    found.flatMap((files) => files.find((file) => file.path === path) ?? []);
  const isAlike = (path: string): boolean => uniq(copiesOf(path).map(({ digest }) => digest)).length === 1;
  const sharedFiles = uniq([...named, ...found.flat().map(({ path }) => path)])
    .filter((path) => filePath.safeParse(path).success && copiesOf(path).length === found.length)
    .filter(
      (path) =>
        named.includes(path) ||
        (isAlike(path) &&
          !isThereAnyway(path) &&
          !PER_MASTER.test(path) &&
          copiesOf(path).every(({ bytes }) => bytes <= LARGEST_BYTES)),
    )
    .slice(0, MAX_SHARED_FILES)
    .sort();
  const ofEachMaster = uniq(found.flat().map(({ path }) => path)).filter(
    (path) => !sharedFiles.includes(path) && !isThereAnyway(path) && !PER_MASTER.test(path),
  );
  return { sharedFiles, differing: sharedFiles.filter((path) => !isAlike(path)), ofEachMaster };
}
