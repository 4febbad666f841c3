import type { Approval, AwaitedCall, Holdup, RunError, RunSummary, Step, Usage } from '../client/index.js';
import { revealAll } from '../common/invisible.js';
import { shellWord } from '../common/labels.js';
import { brief, duration } from '../common/text.js';
import type { ResultContent } from '../log/content.js';
import { dollars } from '../log/prices.js';
import { readSettings } from '../settings/settings.js';
import { indent, note } from './output.js';

export const IN_A_BROWSER = 'To see and steer runs in a browser: longhaul console';

/** Writes a command that can be pasted into a shell. */
export const command = (verb: string, ...words: string[]): string =>
  ['longhaul', verb, ...words.map((word) => (/^--[a-z]+$/.test(word) ? word : shellWord(word)))].join(' ');

/** Shows local time. Swedish happens to write dates as ISO 8601 does. */
export const clock = (iso: string): string => new Date(iso).toLocaleString('sv');

export function when(iso: string): string {
  const ms = Date.parse(iso) - Date.now();
  return ms > 0 ? `${clock(iso)} (in ${duration(ms)})` : clock(iso);
}

export function describeUsage({ inputTokens, outputTokens, usd, savedUsd }: Usage): string {
  const tokens = `${inputTokens.toLocaleString('en')} tokens in, ${outputTokens.toLocaleString('en')} out`;
  return usd === undefined
    ? tokens
    : `${dollars(usd)}${savedUsd ? ` (${dollars(savedUsd)} saved by message batches)` : ''}, ${tokens}`;
}

export const describeDeadline = ({ deadline, missedDeadline }: { deadline?: string; missedDeadline?: true }) =>
  deadline && (missedDeadline ? `It missed its deadline of ${clock(deadline)}.` : `Deadline: ${when(deadline)}`);

export const describeError = ({ type, message }: RunError): string => `${type}: ${message}`;

/** A status with what would keep it from being read as a plain success. */
export function describeStatus({
  status,
  waiting,
  counts,
  interrupted,
}: { status: string } & Pick<RunSummary, 'waiting' | 'counts' | 'interrupted'>): string {
  const unfinished = (['failed', 'cancelled'] as const).map(
    (how) => counts?.[how] && `${counts[how].toLocaleString('en')} ${how}`,
  );
  const caveats = [waiting, ...unfinished, interrupted && 'outcome unknown'].filter(Boolean);
  return caveats.length > 0 ? `${status}: ${caveats.join(', ')}` : status;
}

/** Takes calls as `STEP:CALL`. One in `steps` that went to a sub-agent stands for a call of that sub-agent. */
export function describeInterrupted(interrupted: string[], steps: Step[] = []): string {
  const made = new Map(steps.flatMap(({ step, calls }) => calls.map((call) => [`${step}:${call.id}`, call])));
  const calls = interrupted.map((name) => {
    const { subagent, program } = made.get(name) ?? {};
    return subagent ? `${name} (in the ${program ? 'program' : 'sub-agent'} ${subagent})` : name;
  });
  return `Interrupted, so their outcome is unknown: ${calls.join(', ')}`;
}

export function describeContent(content: ResultContent): string {
  if (typeof content === 'string') return content;
  return content.map((block) => (block.type === 'text' ? block.text : `[${block.type}]`)).join('\n');
}

const WHY_IT_ASKS = {
  rule: 'needs approval',
  fork: 'needs approval, because this is a fork and the call is not idempotent',
  reset: 'needs approval, because the run was reset and may have done this before',
  untrusted: 'needs approval, because it could send out private data',
  interrupted: 'was interrupted, and may or may not have had its effect. A second try needs approval',
};

/** Shows the whole input, since a person decides by it. */
export function describeApproval(approval: Approval): string {
  const { reason, why, problem, messages = [] } = approval;
  const unread = messages.map((text) => `The model has not yet heard this message:\n${indent(brief(text, 2000))}`);
  const refused = problem ? [`The edited input could not be used:\n${indent(problem)}`] : [];
  return revealAll(
    [describeRequest(approval, WHY_IT_ASKS[reason]), ...(why ? [why] : []), ...refused, ...unread].join('\n'),
  );
}

export const describeAwaited = (call: AwaitedCall): string => revealAll(describeRequest(call, 'waits for an answer'));

function describeRequest({ callId, tool, input, subagent, program, until }: AwaitedCall, what: string): string {
  const call = `${tool} (${callId})${subagent ? ` in the ${program ? 'run' : 'sub-agent'} ${subagent}` : ''}`;
  const code = program ? `\nIt comes from this program:\n${indent(program)}` : '';
  return `${call} ${what}${until ? `, until ${when(until)}` : ''}:\n${indent(JSON.stringify(input, undefined, 2))}${code}`;
}

export const howToAnswer = (id: string, callId: string): string => `Answer with: ${command('answer', id, callId)} TEXT`;

export const howToApply = (id: string): string =>
  `Its changes, as a patch for git apply or with --branch NAME: ${command('changes', id)}`;

export const noteUnreadable = (id: string, reason: string): void =>
  note(`The run ${id} cannot be read. ${reason}`, 'yellow');

export const howToDecide = (id: string, callId: string): string =>
  `Decide with: ${command('approve', id, callId)}\n         or: ${command('reject', id, callId)} --reason TEXT`;

export function howToGoOn(id: string, error?: RunError): string {
  if (error?.type === 'InvalidInput') return `Start a new run, or fix the agent and then: ${command('resume', id)}`;
  const limit = /--max-(usd|steps)/.exec(error?.type === 'BudgetExceeded' ? error.message : '')?.[0];
  return `To go on: ${command('resume', id)}${limit ? ` ${limit} N` : ''}`;
}

export function describeWait(id: string, wait: Holdup): string {
  switch (wait.type) {
    case 'noWorker':
      return `No worker is running, so the run does not move. Start one: ${command(readSettings().embedded ? 'up' : 'worker')}`;
    case 'workerFails':
      return `The worker cannot take the run further (attempt ${wait.attempt}). Its log says why.`;
    case 'verify':
      return 'The answer is being verified.';
    case 'retry':
      return `Waiting to retry ${wait.callId ?? 'the model'}: attempt ${wait.attempt} at ${when(wait.at)}. Last error: ${wait.reason}`;
    case 'sleep':
      return `Sleeping until ${when(wait.until)}.`;
    case 'approval':
      return `Waiting for a person's approval.\n${howToDecide(id, wait.callId)}`;
    case 'answer':
      return `Waiting for an answer.\n${howToAnswer(id, wait.callId)}`;
    case 'message':
      return `Waiting for the next message: ${command('run', '--chat', '--id', id)}`;
    case 'subagent':
      if (!wait.error) return `Waiting for a ${wait.isProgram ? 'program' : 'sub-agent'}: ${command('show', wait.id)}`;
      return `A sub-agent has failed, and the run will once its other calls have ended. ${describeError(wait.error)}\nSee: ${command('show', wait.id)}`;
    case 'batch':
      return `Waiting for its batch to schedule it: ${command('show', wait.id)}`;
    case 'messageBatch': {
      const waiting = `Waiting for ${wait.id ? `the message batch ${wait.id}` : 'a message batch'}, until ${when(wait.until)} at most.`;
      return wait.problem ? `${waiting} The last look at it failed: ${wait.problem}` : waiting;
    }
    case 'rateLimit':
      if (!wait.until) return "Waiting for the API's rate limit.";
      return `Waiting for the rate limit of ${wait.tool}: the call ${wait.callId} has its turn at ${when(wait.until)}.`;
    case 'model':
      return 'Waiting for the model.';
    case 'tool':
      return `Waiting for the call ${wait.callId}${wait.progress ? `: ${wait.progress}` : '.'}`;
  }
}
