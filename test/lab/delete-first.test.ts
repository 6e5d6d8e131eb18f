import { deleteFirstScenario } from '../scenarios/shared/delete-first';
import { LAB } from './world';

deleteFirstScenario(LAB);
