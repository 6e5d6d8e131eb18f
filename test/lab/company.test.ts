import { companyScenario } from '../scenarios/shared/company';
import { LAB } from './world';

companyScenario(LAB);
