import { useStage } from './harness/stage';
import { lifeScenario } from './shared/life';
import { plainHostsScenario } from './shared/plain-hosts';

// Apart from the other shared scenarios, so as to run beside them.
const stage = useStage();
const SIMULATOR = { startWorld: () => stage.startWorld(), carriesTraffic: false };

lifeScenario(SIMULATOR);
plainHostsScenario(SIMULATOR);
