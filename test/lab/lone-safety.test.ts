import { loneSafetyScenario } from '../scenarios/shared/safety';
import { LAB } from './world';

loneSafetyScenario(LAB);
