import { useStage } from './harness/stage';
import { loneRecoveryScenario, recoveryScenario } from './shared/recovery';

const stage = useStage();
const SIMULATOR = { startWorld: () => stage.startWorld(), carriesTraffic: false };

recoveryScenario(SIMULATOR);
loneRecoveryScenario(SIMULATOR);
