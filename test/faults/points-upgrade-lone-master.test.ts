import { everyPointOf } from './every-point';

// A lone master has the least to spare for an activity that outlives its workflow.
everyPointOf('upgrade-lone-master', ['crash', 'abandon', 'terminate']);
