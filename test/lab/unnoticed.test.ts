import { unnoticedScenario } from '../scenarios/shared/unnoticed';
import { LAB } from './world';

unnoticedScenario(LAB);
