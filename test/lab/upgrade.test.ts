import { upgradeScenario } from '../scenarios/shared/upgrade';
import { LAB } from './world';

upgradeScenario(LAB);
