import { everyPointOf } from './every-point';

everyPointOf(['stop', 'start']);
