import type { Call, Holdup, RunReport, Step } from '../client/index.js';
import { brief, count, duration } from '../common/text.js';
import { dollars } from '../log/prices.js';
import { indent } from './output.js';
import {
  clock,
  command,
  describeApproval,
  describeAwaited,
  describeContent,
  describeDeadline,
  describeError,
  describeInterrupted,
  describeUsage,
  describeWait,
  howToApply,
  howToGoOn,
} from './words.js';

const LINE = 160;
const PARAGRAPH = 600;
const PROGRAM_CALLS = 20;

interface ViewOptions {
  waits?: Holdup[];
  url?: string;
}

/** Describes the steps and then the status, which stays on the screen. Text from models and tools is indented. */
export function describeRun(report: RunReport, { waits = [], url }: ViewOptions = {}): string {
  const { id, agent, status, steps, error, usage, interrupted, unanswered } = report;
  const omitted = (steps[0]?.step ?? 1) - 1;
  const summary = [
    `${id} (${agent}): ${status} after ${count(steps.at(-1)?.step ?? 0, 'step')}; ${describeUsage(usage)}`,
    url,
    report.labels &&
      `Labels: ${Object.entries(report.labels)
        .map((pair) => pair.join('='))
        .join(', ')}`,
    describeDeadline(report),
    report.workspace?.isChanged && howToApply(id),
    ...(report.notices ?? []),
    interrupted && describeInterrupted(interrupted, steps),
    error && describeError(error),
    ...report.approvals.map(describeApproval),
    ...report.awaiting.map(describeAwaited),
    ...waits.map((wait) => describeWait(id, wait)),
    (status === 'failed' || status === 'cancelled') && howToGoOn(id, error),
  ];
  return [
    ...(omitted > 0
      ? [`${count(omitted, 'earlier step')} not shown. See them with: ${command('show', id)} --all`]
      : []),
    ...steps.map((step) => describeStep(step, step === steps.at(-1) && step.calls.length === 0)),
    ...(unanswered
      ? [['Not answered yet', ...unanswered.map((message) => labelled('user', brief(message, PARAGRAPH)))].join('\n')]
      : []),
    summary.filter(Boolean).join('\n'),
  ].join('\n\n');
}

export function describeStep(
  { step, model, switched, text, calls, messages = [], sources = [], usd, durationMs, verdict, warning }: Step,
  whole: boolean,
): string {
  const cut = (words: string, length: number) => (whole ? words : brief(words, length));
  return [
    `Step ${step}${aside(model, durationMs !== undefined && duration(durationMs), usd !== undefined && dollars(usd))}`,
    ...(switched ? [labelled('switch', cut(switched, PARAGRAPH))] : []),
    ...messages.map((message) => labelled('user', cut(message, PARAGRAPH))),
    ...(text.trim() ? [labelled('model', cut(text, PARAGRAPH))] : []),
    ...sources.map(({ url }) => labelled('source', url)),
    ...calls.flatMap((call) => describeCall(call, (words) => cut(words, LINE))),
    ...(warning ? [labelled('warning', cut(warning, LINE))] : []),
    ...(verdict
      ? [labelled('verify', verdict.reason ? `refused: ${cut(verdict.reason, PARAGRAPH)}` : 'accepted')]
      : []),
  ].join('\n');
}

function describeCall(call: Call, cut: (words: string) => string): string[] {
  const { id, name, input, result, attempts, durationMs, subagent, program, decisions = [] } = call;
  const { changed, deniedBy, rewrittenBy } = call;
  const details = aside(id, durationMs !== undefined && duration(durationMs), attempts && count(attempts, 'attempt'));
  const outcome =
    (['interrupted', 'held', 'replayed', 'reused'] as const).find((flag) => call[flag]) ??
    (call.isError ? 'error' : 'result');
  return [
    labelled('call', `${name} ${cut(JSON.stringify(input))}${details}`),
    ...(subagent ? [labelled(program ? 'program' : 'sub-agent', subagent)] : []),
    ...describeProgram(call, cut),
    ...decisions.map(({ approved, expired, by = 'someone', at, problem }) => {
      if (expired) return labelled('expired', `at ${clock(at)}`);
      if (problem) return labelled('edited', `by ${by} at ${clock(at)}, which the tool refused: ${cut(problem)}`);
      return labelled(approved ? 'approved' : 'rejected', `by ${by} at ${clock(at)}`);
    }),
    ...(call.approvedInput === undefined ? [] : [labelled('edited to', cut(JSON.stringify(call.approvedInput)))]),
    ...(changed
      ? [labelled('changed', `by the beforeCall of ${changed.by}, to ${cut(JSON.stringify(changed.input))}`)]
      : []),
    ...(deniedBy ? [labelled('denied', `by the beforeCall of ${deniedBy}`)] : []),
    ...(rewrittenBy ? [labelled('rewritten', `by the afterCall of ${rewrittenBy}`)] : []),
    labelled(outcome, result === undefined ? '(none yet)' : cut(describeContent(result))),
    ...(call.thrown ? [labelled('thrown', cut(call.thrown.stack ?? call.thrown.type))] : []),
  ];
}

function describeProgram({ program, subagent = '' }: Call, cut: (words: string) => string): string[] {
  if (!program) return [];
  const calls = program.calls.slice(-PROGRAM_CALLS);
  const omitted = program.count - calls.length;
  const more = `  ${count(omitted, 'earlier call')} not shown. See them with: ${command('show', subagent)} --all`;
  return [...(omitted > 0 ? [more] : []), ...calls.flatMap((call) => describeCall(call, cut))].map((lines) =>
    indent(lines, '    '),
  );
}

const MARGIN = ' '.repeat(14);

const labelled = (label: string, text: string) => `  ${label.padEnd(12)}${indent(text, MARGIN).slice(MARGIN.length)}`;

function aside(...parts: unknown[]): string {
  const shown = parts.filter(Boolean);
  return shown.length > 0 ? ` (${shown.join(', ')})` : '';
}
