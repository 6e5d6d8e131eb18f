import { everyPointOf } from './every-point';

everyPointOf('scale-in');
