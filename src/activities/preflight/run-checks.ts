import { activityInfo } from '@temporalio/activity';
import { messageOf } from '../../model/errors';
import { failed } from '../../model/preflight/checks';
import type { CheckName, Finding, NamedFinding } from '../../model/preflight/checks';
import { withoutSecrets } from '../hosts/redact';
import { failureOf } from '../supervise';

const ATTEMPTS_BEFORE_FAILED = 4;

/** The checks that apply, all under way. */
export type Checks = Partial<Record<CheckName, Promise<Finding> | Finding>>;

/** A check that keeps meeting an error has failed, so that it can be skipped like any other. */
export function findingsOf(checks: Checks): Promise<NamedFinding[]> {
  const settle = async (finding: Promise<Finding> | Finding): Promise<Finding> => {
    try {
      return await finding;
    } catch (error) {
      if (!failureOf('', error).nonRetryable && activityInfo().attempt < ATTEMPTS_BEFORE_FAILED) throw error;
      return failed(`It could not be run: ${withoutSecrets(messageOf(error))}`, 'Mend that.');
    }
  };
  return Promise.all(
    Object.entries(checks).map(async ([name, finding]) => ({
      ...(await settle(finding)),
      name: name as CheckName,
    })),
  );
}
