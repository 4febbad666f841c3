import { callLabel } from '../common/labels.js';
import { head } from '../common/text.js';
import { shareBudget } from '../log/budget.js';
import { resultRoom } from '../log/context.js';
import { type Gated, type Postponed, type Sleep, toPlace } from '../log/entries.js';
import type { SettleTask, ToolTask } from '../log/protocol.js';
import type { Budget } from '../log/spec.js';
import { getSpec, mayHaveRun, type OpenCall } from '../log/state.js';
import { awaitDecision, requestApproval } from './approvals.js';
import { enforceBudget } from './budget.js';
import { Stop } from './failure.js';
import type { Run } from './run.js';
import { runSubagent } from './subagents.js';
import { isFormat2 } from './upgrade.js';
import { wait } from './wait.js';

const MAX_CALLS_AT_ONCE = 16;
const MAX_QUOTED_CHARS = 5000;
/** What the model is told of a call that is withheld in this phase. */
const PROGRESS: Record<string, string> = {
  delegated: 'The sub-agent was stopped, and part of its work may be done',
  sleep: 'The sleep was cut short',
};

/** What each call of a group may take: bytes for its result, and budget for its sub-agent. */
interface CallLimits {
  room: number;
  share: Budget;
}

/** Answers the open calls, unless history grows so long that the next execution has to answer the rest. */
export async function answerToolCalls(run: Run): Promise<void> {
  while (run.state.calls.length > 0 && !run.isLong) {
    const group = nextGroup(run);
    if (group.some(({ name }) => getSpec(run.state).traits[name]?.delegates)) await enforceBudget(run);
    const share = shareBudget(run.state, group, run.lender.allowance);
    await answerTogether(run, group, { room: resultRoom(run.state), share });
  }
}

/** The leading calls that may overlap, or else the first call alone. */
function nextGroup({ state }: Run): OpenCall[] {
  const end = state.calls.findIndex(({ name }) => !getSpec(state).traits[name]?.parallel);
  return state.calls.slice(0, end < 0 ? undefined : Math.max(1, end));
}

/** Lets the calls that have begun finish before it throws, since a closed execution would lose their results. */
async function answerTogether(run: Run, queue: OpenCall[], limits: CallLimits): Promise<void> {
  const errors: unknown[] = [];
  async function lane(): Promise<void> {
    for (let call = queue.shift(); call && !run.failing && !run.isLong; call = queue.shift()) {
      try {
        run.answering.add(call);
        await answer(run, call, limits);
      } catch (error) {
        errors.push(error);
        run.failing = true;
      }
      run.answering.delete(call);
    }
  }
  await Promise.all(Array.from({ length: Math.min(queue.length, MAX_CALLS_AT_ONCE) }, lane));
  if (errors.length > 0) throw errors[0];
}

/** Takes a call through its phases until it has a result. A sub-agent that has spent its share leaves it open. */
async function answer(run: Run, call: OpenCall, { room, share }: CallLimits): Promise<void> {
  if (call.withheld) await withhold(run, call, room);
  // A sub-agent that an earlier round left must be looked up again.
  else if (call.phase?.type === 'delegated') await runTool(run, call, room);
  while (run.state.calls.includes(call) && !run.failing) {
    if (run.state.failure) throw new Stop(run.state.failure);
    const { phase } = call;
    if (phase?.type === 'gated') await passGate(run, call, phase, room);
    else if (phase?.type === 'sleep') await sleep(run, call, phase, room);
    else if (phase?.type === 'postponed' && isFormat2()) await tryLater(run, call, phase, room);
    else if (phase?.type === 'delegated') {
      const ending = await runSubagent(run, call, phase, share);
      if (!ending) return;
      await settle(run, call, { room, ...ending });
    } else await runTool(run, call, room, phase && { cutOff: true });
  }
}

function runTool(run: Run, call: OpenCall, room: number, more?: Partial<ToolTask>): Promise<void> {
  const { state } = run;
  const { id, name, input } = call;
  const held = Object.entries(state.repeatKeys).filter(([, { tool = name }]) => tool === name);
  run.append({ type: 'started', ...toPlace(call) });
  const task: ToolTask = {
    id,
    name,
    input,
    ...toPlace(call),
    agent: getSpec(state).name,
    runKey: state.key,
    room,
    idempotent: getSpec(state).traits[name]?.idempotent,
    ...(state.guarded && { guard: state.guarded === 'reset' ? 'reset' : 'fork' }),
    ...(state.wasReset && { wasReset: true }),
    ...(held.length > 0 && { repeatKeys: Object.fromEntries(held) }),
    ...(call.approval && { approved: true, approval: call.approval }),
    ...more,
  };
  return run.perform('runTool', task, callLabel(call, JSON.stringify(input)));
}

async function passGate(run: Run, call: OpenCall, { reason, repeat }: Gated, room: number): Promise<void> {
  const request = requestApproval(run, call, reason);
  await awaitDecision(run, request);
  const { decision } = request;
  if (!decision) return;
  if (decision.approved) {
    // What a person has approved costs no tokens, so it runs even if the lender refuses.
    if (run.lender.slot === 'released') await run.lender.borrow();
    return runTool(run, call, room);
  }
  const why = decision.reason ? ` Their reason: ${decision.reason}` : '';
  const ending =
    reason === 'interrupted'
      ? {
          text: `This call was interrupted, its outcome is unknown, and a person rejected a second try.${why}`,
          interrupted: true as const,
          repeat,
        }
      : { text: `A person rejected this call, so it did not run.${why}` };
  return settle(run, call, { room, isError: true, ...ending });
}

function tryLater(run: Run, call: OpenCall, { until, tries }: Postponed, room: number): Promise<void> {
  async function onTime(): Promise<void> {
    if (run.lender.slot === 'released') await run.lender.borrow();
    return runTool(run, call, room, { tries });
  }
  const label = callLabel(call, 'waits for its next try');
  return wait(run, { label, isOver: () => run.failing, timer: { until, onTime } });
}

function sleep(run: Run, call: OpenCall, { until }: Sleep, room: number): Promise<void> {
  const label = `Step ${call.step}: sleep until ${new Date(until).toISOString()}`;
  const onTime = () => settle(run, call, { room, text: `Slept. It is now ${new Date().toISOString()}.` });
  return wait(run, { label, isOver: () => run.failing, timer: { until, onTime } });
}

/** Ends a call without taking it any further, so that the model hears the waiting message first. */
function withhold(run: Run, call: OpenCall, room: number): Promise<void> {
  const { phase } = call;
  const { inbox, serverCallOpen } = run.state;
  // While a server tool's call is open, the API takes no message, so the result has to carry it.
  const quoted = serverCallOpen ? `\n${head(inbox.join('\n'), MAX_QUOTED_CHARS)}` : '';
  const withheld = `the run was stopped and the user has sent a message since. Read that first.${quoted}`;
  // After a try that has begun, only the activity knows the idempotency key to keep for a repeat.
  if (mayHaveRun(call)) return runTool(run, call, room, { withheld, cutOff: true });
  if (phase?.type === 'postponed' && phase.tries.started > 0) return runTool(run, call, room, { withheld });
  const progress = PROGRESS[phase?.type ?? ''] ?? 'This call did not run';
  return settle(run, call, { room, isError: true, text: `${progress}, because ${withheld}` });
}

function settle(run: Run, call: OpenCall, ending: Omit<SettleTask, 'id' | 'name' | 'step' | 'index'>): Promise<void> {
  const task = { id: call.id, name: call.name, ...toPlace(call), ...ending };
  return run.perform('settleCall', task, callLabel(call, `→ ${ending.text}`));
}
