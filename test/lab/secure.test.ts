import { secureScenario } from '../scenarios/shared/secure';
import { LAB } from './world';

secureScenario(LAB);
