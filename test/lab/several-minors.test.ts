import { severalMinorsScenario } from '../scenarios/shared/several-minors';
import { LAB } from './world';

severalMinorsScenario(LAB);
