import { useStage } from '../scenarios/harness/stage';
import { workloadsScenario } from '../scenarios/shared/workloads';

const stage = useStage();

workloadsScenario({ startWorld: () => stage.startWorld(), carriesTraffic: false });
