import { everyPointOf } from './every-point';

everyPointOf('apply');
