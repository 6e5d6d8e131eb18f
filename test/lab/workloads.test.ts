import { workloadsScenario } from '../scenarios/shared/workloads';
import { LAB } from './world';

workloadsScenario(LAB);
