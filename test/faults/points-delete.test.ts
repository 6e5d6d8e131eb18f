import { everyPointOf } from './every-point';

everyPointOf('delete');
