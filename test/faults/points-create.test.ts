import { everyPointOf } from './every-point';

everyPointOf('create');
