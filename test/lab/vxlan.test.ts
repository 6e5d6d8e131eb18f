import { vxlanScenario } from '../scenarios/shared/vxlan';
import { LAB } from './world';

vxlanScenario(LAB);
