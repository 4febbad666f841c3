/** What a run records is written for its operator. An application's caller gets it without the server's insides. */
import type { Call, RunEvent, RunReport, RunSummary } from '../client/index.js';
import type { RunError, RunErrorType } from '../common/errors.js';
import type { ResultContent } from '../log/content.js';

const STACK_LINE = /\n[ \t]+at [^\n]*/g;
const PATH = /(?:file:\/\/|(?<![\w:/.~-]))(?:\/[\p{L}\d_.@%+~-]+){2,}\/?|\b[A-Z]:\\[^\s'"]+/gu;
/** A sentence with a command, one of its options, or a setting. */
const ADVICE = /\blonghaul [a-z]|(?:^|\s)--[a-z]|\b(?:LONGHAUL|TEMPORAL|ANTHROPIC)_[A-Z]/;
/** Only the operator can fix these, and their messages describe the server's set-up. */
const SERVER_FAULTS: RunErrorType[] = ['Authentication', 'Billing', 'UnknownAgent', 'InvalidAgent', 'Internal'];

const hideInsides = (text: string) => text.replace(STACK_LINE, '').replace(PATH, '[path]');

export function redactMessage(message: string): string {
  const sentences = hideInsides(message).split(/(?<=[.?]\s)/);
  const kept = sentences.filter((sentence) => !ADVICE.test(sentence));
  return kept.join('').trim() || 'Something went wrong on the server.';
}

export const redactError = (error?: RunError): RunError | undefined =>
  error && {
    type: error.type,
    message: SERVER_FAULTS.includes(error.type)
      ? 'The run failed because of a problem on the server.'
      : redactMessage(error.message),
  };

const redactFailure = (result: ResultContent): ResultContent =>
  typeof result === 'string'
    ? hideInsides(result)
    : result.map((block) => (block.type === 'text' ? { ...block, text: hideInsides(block.text) } : block));

const redactCall = ({ thrown: _thrown, result, program, ...call }: Call): Call => ({
  ...call,
  result: result && call.isError ? redactFailure(result) : result,
  program: program && { ...program, calls: program.calls.map(redactCall) },
});

const redactReason = <T extends { reason?: string }>(value: T): T =>
  value.reason ? { ...value, reason: redactMessage(value.reason) } : value;

/** How much of a run the routes show. */
export interface View {
  report: (report: RunReport) => unknown;
  summary: (summary: RunSummary) => RunSummary;
  event: (event: RunEvent) => RunEvent;
}

export const wholeView: View = { report: (it) => it, summary: (it) => it, event: (it) => it };

export const redactedView: View = {
  report: ({ error, notices, workspace, steps, ...report }) => ({
    ...report,
    error: redactError(error),
    notices: notices?.map(redactMessage),
    workspace: workspace && { isChanged: workspace.isChanged },
    steps: steps.map(({ calls, verdict, ...step }) => ({
      ...step,
      verdict: verdict && redactReason(verdict),
      calls: calls.map(redactCall),
    })),
  }),
  summary: ({ error, unreadable, ...summary }) => ({
    ...summary,
    error: redactError(error),
    unreadable: unreadable && 'The server cannot read this run.',
  }),
  event(event) {
    if (event.type === 'end') return { ...event, error: redactError(event.error) };
    if (event.type === 'notice') return { ...event, text: redactMessage(event.text) };
    if (event.type === 'retry' || event.type === 'verdict') return redactReason(event);
    return event.type === 'result' && event.isError ? { ...event, result: redactFailure(event.result) } : event;
  },
};
