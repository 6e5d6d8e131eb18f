import { quorumSafetyScenario } from '../scenarios/shared/safety';
import { LAB } from './world';

quorumSafetyScenario(LAB);
