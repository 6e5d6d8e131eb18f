import { plainHostsScenario } from '../scenarios/shared/plain-hosts';
import { LAB } from './world';

plainHostsScenario(LAB);
