import { defineQuery, defineSignal, defineUpdate } from '@temporalio/workflow';
import type { Holder } from '../../model/cluster/holder';
import type { Amending, Claim, Release } from '../../model/cluster/lease';
import type { ClusterRecord, Note } from '../../model/cluster/record';
import type { Answering, Asking } from '../../model/cluster/requesting';
import type { FleetProgress } from '../../model/fleet/state';
import { QUERIES, SIGNALS, UPDATES } from '../../model/operation/handler-names';
import type { Progress } from '../../model/operation/progress';

// Anyone can send a signal, so no handler may rely on the type of its input.
export const pauseSignal = defineSignal<[unknown?]>(SIGNALS.pause);
export const resumeSignal = defineSignal<[unknown?]>(SIGNALS.resume);
export const forceSignal = defineSignal<[unknown?]>(SIGNALS.force);
export const reportSignal = defineSignal<[unknown?]>(SIGNALS.report);
export const requestSignal = defineSignal<[unknown?]>(SIGNALS.request);
export const progressQuery = defineQuery<Progress>(QUERIES.progress);

export const approveSignal = defineSignal<[unknown?]>(SIGNALS.approve);
export const memberSignal = defineSignal<[unknown?]>(SIGNALS.member);
export const fleetProgressQuery = defineQuery<FleetProgress>(QUERIES.progress);

export const recordQuery = defineQuery<ClusterRecord>(QUERIES.record);
export const claimUpdate = defineUpdate<ClusterRecord, [Claim]>(UPDATES.claim);
export const amendUpdate = defineUpdate<ClusterRecord, [Amending]>(UPDATES.amend);
export const askUpdate = defineUpdate<ClusterRecord, [Asking]>(UPDATES.ask);
export const answerUpdate = defineUpdate<ClusterRecord, [Answering]>(UPDATES.answer);
export const lendUpdate = defineUpdate<ClusterRecord, [{ borrower: Holder }]>(UPDATES.lend);
export const releaseUpdate = defineUpdate<ClusterRecord, [Release]>(UPDATES.release);
export const noteUpdate = defineUpdate<ClusterRecord, [Note]>(UPDATES.note);
