/** What a page is told of a reply or a call that did not reach its end. */
import type { RunError } from '../../common/errors.js';
import type { Rejection } from '../../log/entries.js';
import { toMark } from './protocol.js';

export const UNKNOWN = {
  errorText: 'Outcome unknown: the reply stopped while this call ran, so it may have had its effect.',
  ...toMark('unknown'),
};
export const NOT_RUN = { errorText: 'The reply stopped before this call was approved.', ...toMark('stopped') };
export const UNANSWERED = { errorText: 'The reply stopped before an answer came.', ...toMark('stopped') };

const REJECTED = {
  refused: 'The model has refused this request.',
  tooLong: 'This message is too long for the model.',
  file: 'The model cannot read a file in this message.',
};

/** The error's own message may name hosts, paths or amounts. */
export function describeFailure(error: RunError | undefined, rejection: Rejection | undefined): string {
  const failed = `The reply failed (${error?.type}).`;
  return rejection ? `${failed} ${REJECTED[rejection.cause]} Send another message, and it is set aside.` : failed;
}
