import { useStage } from './harness/stage';
import { deleteFirstScenario } from './shared/delete-first';
import { interruptionsScenario } from './shared/interruptions';
import { severalMinorsScenario } from './shared/several-minors';
import { smokeScenario } from './shared/smoke';
import { steeringScenario } from './shared/steering';
import { upgradeScenario } from './shared/upgrade';

const stage = useStage();
const SIMULATOR = { startWorld: () => stage.startWorld(), carriesTraffic: false };

smokeScenario(SIMULATOR);
upgradeScenario(SIMULATOR);
deleteFirstScenario(SIMULATOR);
interruptionsScenario(SIMULATOR);
severalMinorsScenario(SIMULATOR);
steeringScenario(SIMULATOR);
