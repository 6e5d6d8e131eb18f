import uniq from 'lodash/uniq';
import { filePath } from '../spec/host-schema';
import { flagsOf, isUnder, mountedFrom, PROGRAMS, volumesOf } from '../spec/kubeadm-flags';
import { filesReadBy, isThereAnyway } from '../spec/passed-on-files';
import { MAX_SHARED_FILES } from '../spec/schema';
import type { FileSurvey } from './survey';

// Any file that the control plane reads may be secret, so the spec gets only its path.

/** Backups and joins hold these files in memory. */
const LARGEST_BYTES = 256 * 1024;

/** kubeadm's copies, and the pods of other masters, which a mount of all of /etc/kubernetes would bring along. */
const PER_MASTER = /^\/etc\/kubernetes\/(tmp|manifests|kubelet\.conf\.d)\/|\.log$/;

function filesOfFlags(clusterConfiguration: object): string[] {
  return PROGRAMS.flatMap((program) =>
    flagsOf(clusterConfiguration, program)
      .flatMap(filesReadBy)
      .map((path) => mountedFrom(clusterConfiguration, program, path) ?? path),
  );
}

/** The files that flags name, and the mounts, whose other files those may name in turn. */
export function pathsToSurvey(clusterConfiguration: object): string[] {
  const mounted = PROGRAMS.flatMap((program) => volumesOf(clusterConfiguration, program)).map(
    ({ hostPath }) => String(hostPath),
  );
  return uniq([...filesOfFlags(clusterConfiguration), ...mounted]).filter(
    (path) => !isThereAnyway(`${path}/`) && !isThereAnyway(path) && !isUnder(path, '/var/log'),
  );
}

/** `found` has a list for each master. A file that a flag names is shared even if it differs between them. */
export function sharedFilesOf(
  clusterConfiguration: object,
  found: FileSurvey[][],
): { sharedFiles: string[]; differing: string[] } {
  const named = filesOfFlags(clusterConfiguration);
  const copiesOf = (path: string): FileSurvey[] =>
    found.flatMap((files) => files.find((file) => file.path === path) ?? []);
  const isAlike = (path: string): boolean => uniq(copiesOf(path).map(({ digest }) => digest)).length === 1;
  const sharedFiles = uniq([...named, ...found.flat().map(({ path }) => path)])
    .filter(
      (path) =>
        filePath.safeParse(path).success && !isThereAnyway(path) && copiesOf(path).length === found.length,
    )
    .filter(
      (path) =>
        named.includes(path) ||
        (isAlike(path) &&
          !PER_MASTER.test(path) &&
          copiesOf(path).every(({ bytes }) => bytes <= LARGEST_BYTES)),
    )
    .slice(0, MAX_SHARED_FILES)
    .sort();
  return { sharedFiles, differing: sharedFiles.filter((path) => !isAlike(path)) };
}
