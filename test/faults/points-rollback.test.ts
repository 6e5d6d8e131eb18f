import { everyPointOf } from './every-point';

everyPointOf('rollback');
