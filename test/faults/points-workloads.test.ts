import { everyPointOf } from './every-point';

everyPointOf(['deploy', 'redeploy', 'undeploy']);
