import { everyPointOf } from './every-point';

everyPointOf(['plain-create', 'plain-roll', 'plain-delete']);
