import { everyPointOf } from './every-point';

everyPointOf('upgrade-delete-first');
