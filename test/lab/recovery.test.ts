import { recoveryScenario } from '../scenarios/shared/recovery';
import { LAB } from './world';

recoveryScenario(LAB);
