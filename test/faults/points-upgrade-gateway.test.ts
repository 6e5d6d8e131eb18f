import { everyPointOf } from './every-point';

everyPointOf('upgrade-gateway');
