import { useStage } from '../scenarios/harness/stage';
import { loneRecoveryScenario, recoveryScenario } from '../scenarios/shared/recovery';
import { loneSafetyScenario, quorumSafetyScenario } from '../scenarios/shared/safety';
import { secureScenario } from '../scenarios/shared/secure';

const stage = useStage();
const SIMULATOR = { startWorld: () => stage.startWorld(), carriesTraffic: false };

recoveryScenario(SIMULATOR);
loneRecoveryScenario(SIMULATOR);
loneSafetyScenario(SIMULATOR);
quorumSafetyScenario(SIMULATOR);
secureScenario(SIMULATOR);
