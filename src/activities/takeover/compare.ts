import stableJson from 'fast-json-stable-stringify';
import uniqBy from 'lodash/uniqBy';
import { kubernetesOf } from '../../model/cluster/record';
import type { ClusterRecord } from '../../model/cluster/record';
import { patchFiles } from '../../model/kubernetes/kubeadm';
import {
  configurationToRender,
  unexplainedOfKubelet,
  unexplainedOnMaster,
  unservedAddresses,
} from '../../model/takeover/comparison';
import type { Rendering, Unexplained } from '../../model/takeover/comparison';
import { canRender } from '../../model/takeover/refusals';
import { mastersOf } from '../../model/takeover/survey';
import type { Survey, SurveyedMaster } from '../../model/takeover/survey';
import type { Surveyor } from './surveyor';

/** What runs on the surveyed hosts, and that kubeadm would write neither from the present record nor from the wanted one. */
export async function findUnexplained(
  surveyor: Surveyor,
  survey: Survey,
  present: ClusterRecord,
  wanted = present,
): Promise<Unexplained[]> {
  const inputOf = (record: ClusterRecord): [object, Record<string, object[]>] => [
    { ...configurationToRender(record), kubernetesVersion: undefined },
    patchFiles(kubernetesOf(record).kubeadm),
  ];
  const render = async (master: SurveyedMaster, record: ClusterRecord): Promise<Rendering[]> => {
    try {
      return [{ record, manifests: await surveyor.render(master, ...inputOf(record)) }];
    } catch (error) {
      // The wanted settings may be for a later kubeadm. They then explain nothing.
      if (record === present) throw error;
      return [];
    }
  };
  const records = uniqBy([present, wanted], (record) => stableJson(inputOf(record)));
  const ofMasters = mastersOf(survey).map(async (master) => {
    if (!canRender(master))
      return [
        {
          node: master.name,
          what: 'the static pods cannot be compared, because kubeadm is of another minor',
        },
      ];
    const renderings = await Promise.all(records.map((record) => render(master, record)));
    return unexplainedOnMaster(survey.cluster, master, renderings.flat());
  });
  return [
    ...(await Promise.all(ofMasters)).flat(),
    ...survey.hosts.flatMap((host) => unexplainedOfKubelet(survey.cluster, host, [present, wanted])),
    ...unservedAddresses(survey.cluster, survey.hosts, wanted),
  ];
}
