import { everyPointOf } from './every-point';

everyPointOf('upgrade-spare-first');
