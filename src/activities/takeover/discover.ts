import { RECORD_FORMAT } from '../../model/cluster/record-format';
import { messageOf } from '../../model/common/errors';
import { mergedDeeply } from '../../model/common/merge';
import type { ClusterSpec } from '../../model/spec/cluster-spec';
import { validateSpec } from '../../model/spec/defaults';
import { K8S_PROFILE } from '../../model/spec/flavor-profile';
import { sentencesOf, unexplainedInConfigMaps } from '../../model/takeover/comparison';
import {
  controlPlaneSettings,
  withEditedFields,
  withoutExtras,
  withRunningDataDir,
} from '../../model/takeover/control-plane';
import { takeoverRecord } from '../../model/takeover/record';
import { refusalsOf, refuse, silenceOf } from '../../model/takeover/refusals';
import type { Refusal } from '../../model/takeover/refusals';
import { reportOf } from '../../model/takeover/report';
import type { DiscoveryReport } from '../../model/takeover/report';
import { pathsToSurvey, sharedFilesOf } from '../../model/takeover/shared-files';
import { discoveredSpec } from '../../model/takeover/spec';
import type { Listing } from '../../model/takeover/spec';
import { handEditsOf } from '../../model/takeover/static-pods';
import type { HandEdit } from '../../model/takeover/static-pods';
import { mastersOf } from '../../model/takeover/survey';
import type { Survey } from '../../model/takeover/survey';
import { templateId } from '../runtime/template-id';
import { findUnexplained } from './compare';
import type { Surveyor } from './surveyor';

export interface Discovery {
  /** Null if Slipway does not understand the cluster. */
  spec: object | null;
  report: DiscoveryReport;
  /** Why `adopt` would refuse. */
  refusals: Refusal[];
  /** What runs, and what an upgrade from this spec would lose. `adopt` stops for these too. */
  unexplained: string[];
}

/** Describes a surveyed cluster, and then checks that description as `adopt` would. */
export async function discover(
  surveyor: Surveyor,
  survey: Survey,
  listing: Listing,
  now: number,
): Promise<Discovery> {
  const refusals = refusalsOf(survey);
  if (refusals.length > 0)
    return {
      spec: null,
      report: reportOf(survey, [], { sharedFiles: [], differing: [], ofEachMaster: [] }, now),
      refusals: [...refusals, ...silenceOf(survey)],
      unexplained: [],
    };

  const masters = mastersOf(survey);
  const stored = withRunningDataDir(survey.cluster.stored ?? {}, masters);
  const editsAgainst = (configuration: object): Promise<HandEdit[][]> =>
    Promise.all(
      masters.map(async (master) => handEditsOf(master, await surveyor.render(master, configuration))),
    );
  const bare = withoutExtras(stored);
  const withFlags = controlPlaneSettings(stored, masters, await editsAgainst(bare));
  const controlPlane = withEditedFields(
    withFlags,
    await editsAgainst(mergedDeeply([bare, withFlags.clusterConfiguration], 'replace')),
  );
  const paths = pathsToSurvey(controlPlane.clusterConfiguration, masters);
  const files = await Promise.all(masters.map((master) => surveyor.files(master, paths)));
  const sharing = sharedFilesOf(controlPlane.clusterConfiguration, files);
  const spec = discoveredSpec(survey, listing, controlPlane, sharing.sharedFiles);
  return {
    spec,
    report: reportOf(survey, files.flat(), sharing, now),
    ...(await rehearse(surveyor, survey, spec)),
  };
}

async function rehearse(
  surveyor: Surveyor,
  survey: Survey,
  written: object,
): Promise<Pick<Discovery, 'refusals' | 'unexplained'>> {
  let spec: ClusterSpec;
  try {
    spec = validateSpec(written, "The cluster's spec");
  } catch (error) {
    const invalid = refuse(
      'spec',
      true,
      messageOf(error),
      'Change that in the cluster, and run discover again.',
    );
    return { refusals: [...silenceOf(survey), ...invalid], unexplained: [] };
  }
  const blank = { id: '', revision: 1, pools: {}, epoch: 0, operations: [] };
  const record = takeoverRecord(
    { ...blank, formatVersion: RECORD_FORMAT, profile: K8S_PROFILE, lifecycle: 'creating', spec },
    templateId,
  );
  const unexplained = [
    ...unexplainedInConfigMaps(survey.cluster, record),
    ...(await findUnexplained(surveyor, survey, record)),
  ];
  return { refusals: silenceOf(survey), unexplained: sentencesOf(unexplained) };
}
