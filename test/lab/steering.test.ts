import { steeringScenario } from '../scenarios/shared/steering';
import { LAB } from './world';

steeringScenario(LAB);
