import { useStage } from '../scenarios/harness/stage';
import { companyScenario } from '../scenarios/shared/company';
import { podNetworkScenario } from '../scenarios/shared/pod-network';

const stage = useStage();
const SIMULATOR = { startWorld: () => stage.startWorld(), carriesTraffic: false };

companyScenario(SIMULATOR);
podNetworkScenario(SIMULATOR);
