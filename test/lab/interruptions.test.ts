import { interruptionsScenario } from '../scenarios/shared/interruptions';
import { LAB } from './world';

interruptionsScenario(LAB);
