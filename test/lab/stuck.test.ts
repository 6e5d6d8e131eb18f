import { stuckScenario } from '../scenarios/shared/stuck';
import { LAB } from './world';

stuckScenario(LAB);
