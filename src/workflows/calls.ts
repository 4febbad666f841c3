import { callLabel } from '../common/labels.js';
import { head } from '../common/text.js';
import { resultRoom } from '../log/context.js';
import {
  type Awaiting,
  type Decided,
  type Gated,
  type GateReason,
  type Postponed,
  type Sleep,
  toPlace,
} from '../log/entries.js';
import { promptToText } from '../log/content.js';
import { toKeyTask } from '../log/keys.js';
import { type HookTask, MAX_CALLS_AT_ONCE, type Settlement, type ToolTask } from '../log/protocol.js';
import { getSpec, inputOf, mayHaveRun, type OpenCall, type RunState } from '../log/state.js';
import { awaitDecision, openRequest } from './approvals.js';
import { enforceOwnBudget, hasUnreportedSpend } from './budget.js';
import { Stop } from './failure.js';
import type { Run } from './run.js';
import { reportSpend } from './status.js';
import { runSubagent } from './subagents.js';
import { wait } from './wait.js';

const MAX_QUOTED_CHARS = 5000;
/** What the model is told of a call that is withheld in this phase. */
const PROGRESS: Record<string, string> = {
  delegated: 'The sub-agent was stopped, and part of its work may be done',
  program: 'The program was stopped, and some of its calls may have had their effect',
  sleep: 'The sleep was cut short',
  awaiting: 'This call was made, and its answer was no longer waited for',
};

/** Answers the open calls, unless history grows so long that the next execution has to answer the rest. */
export async function answerToolCalls(run: Run): Promise<void> {
  while (run.state.calls.length > 0 && !run.isLong) {
    // A sub-agent that is terminated in a long call could not say what its reply has cost.
    if (run.input.parent && hasUnreportedSpend(run)) await reportSpend(run);
    const group = nextGroup(run);
    const delegates = group.some(({ name }) => getSpec(run.state).traits[name]?.delegates);
    if (delegates) enforceOwnBudget(run);
    await answerTogether(run, group, resultRoom(run.state));
  }
}

/** The leading calls that may overlap, or else the first call alone. */
function nextGroup({ state }: Run): OpenCall[] {
  const end = state.calls.findIndex(({ name }) => !getSpec(state).traits[name]?.parallel);
  return state.calls.slice(0, end < 0 ? undefined : Math.max(1, end));
}

/** Lets the calls that have begun finish before it throws, since a closed execution would lose their results. */
async function answerTogether(run: Run, queue: OpenCall[], room: number): Promise<void> {
  const errors: unknown[] = [];
  async function lane(): Promise<void> {
    for (let call = queue.shift(); call && !run.failing && !run.isLong; call = queue.shift()) {
      try {
        run.answering.add(call);
        await answer(run, call, room);
      } catch (error) {
        errors.push(error);
        run.failing = true;
      }
      run.answering.delete(call);
    }
    // The calls that are left may all be waiting.
    if (run.answering.size > 0) run.member.update();
  }
  await Promise.all(Array.from({ length: countLanes(run, queue) }, lane));
  if (errors.length > 0) throw errors[0];
}

/** With a deadline, all of a program's sub-agents begin at once, so that their requests share message batches. */
function countLanes({ state, member }: Run, calls: OpenCall[]): number {
  const fansOut = state.program && calls.every(({ name }) => getSpec(state).traits[name]?.delegates);
  return fansOut && member.outlook?.deadline ? calls.length : Math.min(calls.length, MAX_CALLS_AT_ONCE);
}

/** Takes a call through its phases until it has a result. */
async function answer(run: Run, call: OpenCall, room: number): Promise<void> {
  if (!call.withheld) await run.member.needSlot();
  if (call.withheld && !call.answer) await withhold(run, call, room);
  // A sub-agent that an earlier execution left must be looked up again.
  else if (call.phase?.type === 'delegated') await runTool(run, call, room);
  while (run.state.calls.includes(call) && !run.failing) {
    if (run.state.failure) throw new Stop(run.state.failure);
    const { phase } = call;
    const repeat = phase?.type === 'awaiting' ? phase.repeat : undefined;
    if (call.answer) await settle(run, call, room, { answer: call.answer, repeat });
    else if (phase?.type === 'gated') await passGate(run, call, phase, room);
    else if (phase?.type === 'awaiting') await awaitAnswer(run, call, phase, room);
    else if (phase?.type === 'sleep') await sleep(run, call, phase, room);
    else if (phase?.type === 'postponed') await tryLater(run, call, phase, room);
    else if (phase?.type === 'delegated') {
      const ending = await runSubagent(run, call, phase);
      await (ending ? settle(run, call, room, ending) : runTool(run, call, room));
    } else await runTool(run, call, room, phase && { cutOff: true });
  }
}

function runTool(run: Run, call: OpenCall, room: number, more?: Partial<ToolTask>): Promise<void> {
  const { state } = run;
  const { name } = call;
  run.append({ type: 'started', ...toPlace(call) });
  const { traits } = getSpec(state);
  const task: ToolTask = {
    ...toKeyTask(state, call),
    ...toHookTask(state, call, room),
    files: state.files,
    pinned: state.pinned?.map((pin) => pin.name),
    marks: state.replyMarks,
    idempotent: traits[name]?.idempotent,
    approval: call.approval,
    ...(traits[name]?.external && { external: true }),
    ...(state.guarded && { guard: state.guarded === 'reset' ? 'reset' : 'fork' }),
    ...(state.guarded === 'dry' && { replay: state.replay ?? {} }),
    ...(state.wasReset && { wasReset: true }),
    ...(state.program && state.failedPrograms && { reuse: { programs: state.failedPrograms, nth: call.nth } }),
    ...more,
  };
  return run.perform('runTool', task, callLabel(call, JSON.stringify(inputOf(call))));
}

function toHookTask(state: RunState, call: OpenCall, room: number): HookTask {
  const { id, name, changed, approvedInput: input = call.input } = call;
  const { above, givenContext = {} } = state;
  const { name: agent, context } = getSpec(state);
  const isParsed = JSON.stringify(context) !== JSON.stringify(state.givenContext);
  const rare = { ...(isParsed && { givenContext }), ...(state.program && ({ inProgram: true } as const)) };
  return { ...toPlace(call), id, name, input, changed, room, agent, above, context, ...rare };
}

async function passGate(run: Run, call: OpenCall, gate: Gated, room: number): Promise<void> {
  const { reason, why, repeat, problem } = gate;
  const request = openRequest(run, call, { reason, why, problem });
  await awaitDecision(run, request);
  const { decision } = request;
  if (!decision) return;
  if (decision.approved) {
    await run.member.needSlot();
    return runTool(run, call, room);
  }
  return settle(run, call, room, {
    isError: true,
    ...explainRefusal(decision, reason),
    repeat: repeat ?? call.heldKey,
  });
}

function explainRefusal({ expired, reason }: Decided, gate: GateReason): { text: string; interrupted?: true } {
  const why = reason ? ` Their reason: ${reason}` : '';
  if (gate === 'interrupted') {
    const verdict = expired ? 'nobody decided on a second try in time' : 'a person rejected a second try';
    return { text: `This call was interrupted, its outcome is unknown, and ${verdict}.${why}`, interrupted: true };
  }
  if (expired) return { text: 'Nobody decided on this call in time, so its request expired and it did not run.' };
  return { text: `A person rejected this call, so it did not run.${why}` };
}

/** Once the call has its answer, the next round of `answer` makes that its result. */
async function awaitAnswer(run: Run, call: OpenCall, { orElse, ifUnanswered }: Awaiting, room: number): Promise<void> {
  if (orElse) return settle(run, call, room, { result: orElse });
  const request = openRequest(run, call, { reason: 'external' });
  await awaitDecision(run, request);
  if (!request.decision?.expired) return;
  const text = 'No answer came in time, so the wait expired. Whatever the call started may still go on.';
  return settle(run, call, room, { isError: true, text, repeat: ifUnanswered });
}

function tryLater(run: Run, call: OpenCall, { until, tries }: Postponed, room: number): Promise<void> {
  async function onTime(): Promise<void> {
    await run.member.needSlot();
    return runTool(run, call, room, { tries });
  }
  const label = callLabel(call, tries.turnAt ? 'waits for its rate limit' : 'waits for its next try');
  return wait(run, { label, isOver: () => run.failing, timer: { until, onTime } });
}

function sleep(run: Run, call: OpenCall, { until }: Sleep, room: number): Promise<void> {
  const wake = (how: string) => settle(run, call, room, { text: `${how} It is now ${new Date().toISOString()}.` });
  const isWoken = () => run.state.inbox.length > 0;
  if (isWoken() && until > Date.now()) return wake('Woken early by a message from the user.');
  const label = `Step ${call.step}: sleep until ${new Date(until).toISOString()}`;
  return wait(run, { label, isOver: () => run.failing || isWoken(), timer: { until, onTime: () => wake('Slept.') } });
}

/** Ends a call without taking it any further, so that the model hears the waiting message first. */
function withhold(run: Run, call: OpenCall, room: number): Promise<void> {
  const { phase } = call;
  const { inbox, serverCallOpen } = run.state;
  // While a server tool's call is open, the API takes no message, so the result has to carry it.
  const quoted = serverCallOpen ? `\n${head(inbox.map(promptToText).join('\n'), MAX_QUOTED_CHARS)}` : '';
  const withheld = `the user has sent a message since you asked for it. Read that first.${quoted}`;
  if (phase?.type === 'awaiting' && phase.orElse) return settle(run, call, room, { result: phase.orElse });
  // After a try that has begun, only the activity knows the idempotency key to keep for a repeat.
  if (mayHaveRun(call) && !call.subagent) return runTool(run, call, room, { withheld, cutOff: true });
  if (phase?.type === 'postponed' && phase.tries.started > 0) return runTool(run, call, room, { withheld });
  const child = getSpec(run.state).traits[call.name]?.runsProgram ? 'program' : 'delegated';
  const progress = PROGRESS[call.subagent ? child : (phase?.type ?? '')] ?? 'This call did not run';
  const repeat = phase?.type === 'awaiting' ? phase.ifUnanswered : undefined;
  return settle(run, call, room, { isError: true, text: `${progress}, because ${withheld}`, repeat });
}

function settle(run: Run, call: OpenCall, room: number, settlement: Settlement): Promise<void> {
  const subagent = call.subagent ? { id: call.subagent, given: run.state.offeredKeys } : undefined;
  const task = { ...toHookTask(run.state, call, room), subagent, ...settlement };
  const shown = 'text' in settlement ? settlement.text : 'answer' in settlement ? 'answered' : 'failed';
  return run.perform('settleCall', task, callLabel(call, `→ ${shown}`));
}
