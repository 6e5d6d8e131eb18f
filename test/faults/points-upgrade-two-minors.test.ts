import { everyPointOf } from './every-point';

everyPointOf('upgrade-two-minors');
