import { everyPointOf } from './every-point';

everyPointOf(['borrowed-create', 'borrowed-apply', 'borrowed-delete']);
