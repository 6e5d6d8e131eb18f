import { lifeScenario } from '../scenarios/shared/life';
import { LAB } from './world';

lifeScenario(LAB);
