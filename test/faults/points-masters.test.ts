import { everyPointOf } from './every-point';

everyPointOf(['masters-out', 'masters-in']);
