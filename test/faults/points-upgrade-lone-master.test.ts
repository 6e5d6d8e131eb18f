import { everyPointOf } from './every-point';

everyPointOf('upgrade-lone-master');
