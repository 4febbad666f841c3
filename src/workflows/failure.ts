import { ApplicationFailure, workflowInfo } from '@temporalio/workflow';
import { shellWord } from '../common/labels.js';
import { type RunFailure, ENCRYPTED_MESSAGE } from '../log/protocol.js';

/** Ends a run or a batch with a typed error. */
export class Stop extends Error {
  constructor(readonly failure: RunFailure) {
    super(failure.message);
  }
}

export function toWorkflowFailure(failure: RunFailure, isEncrypted: boolean): ApplicationFailure {
  const why = isEncrypted ? ENCRYPTED_MESSAGE : failure.message;
  // A sub-agent goes on through its top run, whose budget it spends.
  const { workflowId } = workflowInfo().root ?? workflowInfo();
  const message = `${why}\nTo go on: longhaul resume ${shellWord(workflowId)}`;
  const error = ApplicationFailure.create({ type: failure.type, message, details: [failure], nonRetryable: true });
  error.stack = '';
  return error;
}
