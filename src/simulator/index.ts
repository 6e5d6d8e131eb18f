export type * from './datacenter';
export { emptyDatacenter } from './empty-datacenter';
export { startAzureSimulator, type AzureSimulator } from './server';
export { startSimulator, type Simulator, type SimulatorState } from './simulator';
