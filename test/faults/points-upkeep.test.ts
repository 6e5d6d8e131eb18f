import { everyPointOf } from './every-point';

everyPointOf(['backup', 'renew', 'start-expired', 'repair', 'fleet']);
