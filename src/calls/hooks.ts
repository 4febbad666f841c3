/** Runs `beforeCall` and `afterCall`: those of the call's own agent first, so that the top agent has the last word. */
import { stringify } from 'safe-stable-stringify';
import type { Agent } from '../agent/agent.js';
import { parseContext } from '../agent/context.js';
import type { GuardedCall, Ruling } from '../agent/guards.js';
import { runUserCode } from '../agent/user-code.js';
import { asJson } from '../common/as-json.js';
import { errorMessage } from '../common/errors.js';
import { checkOptions, is, type Shape } from '../common/options.js';
import type { ResultContent } from '../log/content.js';
import type { Result } from '../log/entries.js';
import type { HookTask } from '../log/protocol.js';
import { describeThrown } from './execute.js';
import { holdKey } from './keys.js';
import { type Agents, type Call, MAX_CHECK_MS, takeInput } from './prepare.js';
import { errorResult, type ResultStore } from './result.js';

export interface HookedCall {
  task: HookTask;
  agents: Agents;
  input: unknown;
}

export type Reviewed = Pick<Result, 'content' | 'isError' | 'rewrittenBy' | 'thrown'>;

const RULING: Shape<Ruling> = { ask: is.boolean, deny: is.string, input: is.object };

/** Notes the rulings on the call. Gives the result if one denies it. */
export async function applyBeforeCall(call: Call, store: ResultStore): Promise<Result | undefined> {
  for (const agent of withHook(call.agents, 'beforeCall')) {
    try {
      const ruling = await runUserCode(MAX_CHECK_MS, () => askForRuling(agent, call), store.signal);
      if (ruling?.deny !== undefined) return await deny(call, agent.name, ruling.deny, store);
      if (ruling?.ask) call.askedBy = agent.name;
    } catch (error) {
      store.signal.throwIfAborted();
      // The error may quote the context, so only the agent's author gets it.
      return deny(call, agent.name, 'The check of this call has failed.', store, describeThrown(error));
    }
  }
  return undefined;
}

async function askForRuling(agent: Agent, call: Call): Promise<Ruling | undefined> {
  const before = asJson(call.input);
  // A hook that changes its argument must not get round the schema, or the approver.
  const copy = await takeInput(call.task, call.tool, call.givenInput);
  const ruling = (await agent.beforeCall?.(await describeCall({ ...call, ...copy }, agent))) ?? undefined;
  checkOptions('What beforeCall returned', ruling, RULING);
  if (ruling?.input === undefined || ruling.deny !== undefined || call.task.changed) return ruling;
  const input = keepUnchanged(asJson(ruling.input), before, call.givenInput);
  if (stringify(input) === stringify(call.givenInput)) return ruling;
  const taken = await takeInput(call.task, call.tool, input).catch((error: unknown) => {
    throw new Error(`beforeCall gave an input that does not fit. ${errorMessage(error)}`);
  });
  Object.assign(call, taken, { changed: { input, by: agent.name } });
  return ruling;
}

/** A field that the hook has left alone stays as the model wrote it, so that no transform applies to it twice. */
function keepUnchanged(...inputs: [wanted: unknown, parsed: unknown, given: unknown]): unknown {
  const [wanted = {}, parsed = {}, given = {}] = inputs.map((each) => Object(each) as Record<string, unknown>);
  if (stringify(wanted) === stringify(parsed)) return given;
  const keep = ([name, value]: [string, unknown]) =>
    stringify(value) === stringify(parsed[name]) ? [name, given[name]] : [name, value];
  return asJson(Object.fromEntries(Object.entries(wanted).map(keep)));
}

export function deny(call: Call, by: string, why: string, store: ResultStore, thrown?: Result['thrown']) {
  const hasBegun = call.tries.started > 0 || call.task.cutOff;
  const text = `A policy denied ${hasBegun ? 'another try at this call' : 'this call, so it did not run'}. ${why}`;
  return errorResult(call.task, text.trim(), store, { deniedBy: by, thrown, ...(hasBegun && holdKey(call)) });
}

export async function applyAfterCall(call: HookedCall, given: ResultContent, store: ResultStore): Promise<Reviewed> {
  const agents = withHook(call.agents, 'afterCall');
  if (agents.length === 0) return { content: given };
  const blocks = typeof given === 'string' ? [{ type: 'text', text: given } as const] : given;
  let text = blocks.flatMap((block) => (block.type === 'text' ? block.text : [])).join('\n');
  let rewrittenBy: string | undefined;
  for (const agent of agents) {
    try {
      const hook = async () => agent.afterCall?.({ ...(await describeCall(call, agent)), text });
      const next: unknown = (await runUserCode(MAX_CHECK_MS, hook, store.signal)) ?? text;
      if (typeof next !== 'string') throw new TypeError('afterCall must return a string, or nothing.');
      if (next !== text) [text, rewrittenBy] = [next, agent.name];
    } catch (error) {
      store.signal.throwIfAborted();
      // The error may quote the very text that must not be stored.
      const thrown = { type: describeThrown(error)?.type ?? 'Error' };
      const content = 'This call has run, and its result is withheld, because the check of it has failed.';
      return { content, isError: true, rewrittenBy: agent.name, thrown };
    }
  }
  if (!rewrittenBy) return { content: given };
  const media = blocks.filter((block) => block.type !== 'text');
  const words = text.trim() ? [{ type: 'text', text } as const] : [];
  return { content: media.length > 0 ? [...words, ...media] : text, rewrittenBy };
}

/** Agents may share one policy. It then runs once, for the uppermost. */
const withHook = (agents: Agents, hook: 'beforeCall' | 'afterCall'): Agent[] =>
  agents.filter((agent, index) => agent[hook] && !agents.slice(index + 1).some((above) => above[hook] === agent[hook]));

/** Each hook gets the context as its own agent's schema makes it. */
async function describeCall({ task, agents, input }: HookedCall, owner: Agent): Promise<GuardedCall> {
  const { name: tool, givenContext = task.context } = task;
  let context = owner === agents[0] ? task.context : givenContext;
  const fromTop = owner === agents[0] ? [] : agents.slice(agents.lastIndexOf(owner)).toReversed();
  for (const agent of fromTop) context = await parseContext(agent, givenContext, context);
  return { tool, input: input as GuardedCall['input'], context };
}
