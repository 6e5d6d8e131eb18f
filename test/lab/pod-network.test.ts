import { podNetworkScenario } from '../scenarios/shared/pod-network';
import { LAB } from './world';

podNetworkScenario(LAB);
