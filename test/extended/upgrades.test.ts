import { useStage } from '../scenarios/harness/stage';
import { deleteFirstScenario } from '../scenarios/shared/delete-first';
import { inPlaceScenario } from '../scenarios/shared/in-place';
import { interruptionsScenario } from '../scenarios/shared/interruptions';
import { severalMinorsScenario } from '../scenarios/shared/several-minors';
import { steeringScenario } from '../scenarios/shared/steering';
import { stuckScenario } from '../scenarios/shared/stuck';
import { unnoticedScenario } from '../scenarios/shared/unnoticed';
import { upgradeScenario } from '../scenarios/shared/upgrade';

const stage = useStage();
const SIMULATOR = { startWorld: () => stage.startWorld(), carriesTraffic: false };

upgradeScenario(SIMULATOR);
deleteFirstScenario(SIMULATOR);
interruptionsScenario(SIMULATOR);
severalMinorsScenario(SIMULATOR);
inPlaceScenario(SIMULATOR);
steeringScenario(SIMULATOR);
unnoticedScenario(SIMULATOR);
stuckScenario(SIMULATOR);
