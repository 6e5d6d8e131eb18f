import { useStage } from '../scenarios/harness/stage';
import { companyScenario } from '../scenarios/shared/company';
import { podNetworkScenario } from '../scenarios/shared/pod-network';
import { vxlanScenario } from '../scenarios/shared/vxlan';

const stage = useStage();
const SIMULATOR = { startWorld: () => stage.startWorld(), carriesTraffic: false };

companyScenario(SIMULATOR);
podNetworkScenario(SIMULATOR);
vxlanScenario(SIMULATOR);
