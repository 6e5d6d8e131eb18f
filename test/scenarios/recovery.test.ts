import { useStage } from './harness/stage';
import { loneRecoveryScenario, recoveryScenario } from './shared/recovery';
import { loneSafetyScenario, quorumSafetyScenario } from './shared/safety';

const stage = useStage();
const SIMULATOR = { startWorld: () => stage.startWorld(), carriesTraffic: false };

recoveryScenario(SIMULATOR);
loneRecoveryScenario(SIMULATOR);
loneSafetyScenario(SIMULATOR);
quorumSafetyScenario(SIMULATOR);
