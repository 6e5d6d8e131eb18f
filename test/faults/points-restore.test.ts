import { everyPointOf } from './every-point';

everyPointOf('restore');
