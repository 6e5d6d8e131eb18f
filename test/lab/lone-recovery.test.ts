import { loneRecoveryScenario } from '../scenarios/shared/recovery';
import { LAB } from './world';

loneRecoveryScenario(LAB);
