import { everyPointOf } from './every-point';

everyPointOf(['scale-by', 'scale-remove']);
