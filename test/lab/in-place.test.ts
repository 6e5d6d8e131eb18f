import { inPlaceScenario } from '../scenarios/shared/in-place';
import { LAB } from './world';

inPlaceScenario(LAB);
