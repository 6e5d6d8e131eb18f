import type { UpdateDefinition } from '@temporalio/common';
import {
  allHandlersFinished,
  CancellationScope,
  condition,
  continueAsNew,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow';
import { amended, claimed, released } from '../model/cluster/lease';
import { noted } from '../model/cluster/record';
import type { ClusterRecord } from '../model/cluster/record';
import { answered, asked } from '../model/cluster/requesting';
import { lent } from '../model/cluster/stored-loans';
import { clusterKeywords, recordDetails } from '../model/status/temporal-ui';
import {
  amendUpdate,
  answerUpdate,
  askUpdate,
  claimUpdate,
  lendUpdate,
  noteUpdate,
  recordQuery,
  releaseUpdate,
} from './runtime/definitions';
import { afterEachChange, display } from './runtime/display';
import { failing } from './runtime/failures';

/** Holds one cluster's record and lease, from its create until its delete. */
export async function clusterRecord(initial: ClusterRecord): Promise<void> {
  let record = initial;
  const accept = <Input>(
    update: UpdateDefinition<ClusterRecord, [Input]>,
    next: (input: Input) => ClusterRecord,
  ): void =>
    setHandler(update, (input: Input) => (record = next(input)), {
      // An update that the validator rejects is not written to the history.
      validator: (input: Input) => void failing(() => next(input)),
      description: "For Slipway's operations only.",
    });

  setHandler(recordQuery, () => record, {
    description: "The cluster's spec, templates, lease and recent operations.",
  });
  accept(claimUpdate, (claim) => ({ ...claimed(record, claim), searchable: claim.searchable }));
  accept(amendUpdate, (amending) => amended(record, amending));
  accept(askUpdate, (asking) => asked(record, asking));
  accept(answerUpdate, (answering) => answered(record, answering));
  accept(lendUpdate, (loan) => lent(record, loan));
  accept(releaseUpdate, (release) => released(record, release, new Date().toISOString()));
  accept(noteUpdate, (note) => noted(record, note, Date.now()));
  const show = (): void => display(recordDetails(record), record.searchable ? clusterKeywords(record) : {});
  afterEachChange(show);

  const isGone = (): boolean => record.lifecycle === 'deleted' && !record.holder;
  // An accidental cancellation must not end a live cluster's record.
  await CancellationScope.nonCancellable(() =>
    condition(() => (isGone() || workflowInfo().continueAsNewSuggested) && allHandlersFinished()),
  );
  show();
  if (!isGone()) await continueAsNew<typeof clusterRecord>(record);
}
