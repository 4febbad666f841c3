import { specOfAgent } from '../activities/open-run.js';
import { type Agent, agentsByName } from '../agents/agent.js';
import type { Tool } from '../agents/tool.js';
import { type Difference, differencesInSetUp, excerptsOf, firstDifference } from '../core/difference.js';
import { UsageError } from '../core/errors.js';
import type { Entry, GateReason, Result } from '../core/log.js';
import { needsCompaction, specOf } from '../core/queries.js';
import type { Logged, RunReport } from '../core/report.js';
import type { AgentSpec } from '../core/spec.js';
import { apply, callAt, emptyState, type OpenCall, type RunState, stateOf } from '../core/state.js';
import { entriesOf } from '../history/lineage.js';
import type { Source } from '../replay/file.js';
import { type ReadOptions, Recording } from '../replay/recording.js';
import { answerDifference, approvalDifference, inputDifference, resultDifference } from './recorded-calls.js';

export interface ReplayAgentOptions extends ReadOptions {
  /** The tools that really run, in sub-agents too. Each must give the recorded result. */
  live?: string[];
  /** The parts of a request that may differ from the recorded one. */
  ignore?: ('model' | 'system' | 'tools' | 'params' | 'maxTokens')[];
}

export async function checkAgent(agent: Agent, source: Source, options: ReplayAgentOptions): Promise<RunReport> {
  const recording = await Recording.read(source, options);
  const { id, runIds } = recording;
  if (runIds[0] !== id) throw new UsageError(`${id} is a batch. Export one of its runs.`);
  const check = new Check(recording, options);
  const sources = [...agentsByName([agent]).values()].flatMap((each) => each.sources);
  await check.run(agent, id).finally(() => Promise.all(sources.map((each) => each.close())));
  const idle = options.live?.find((name) => !check.ranLive.has(name));
  if (idle) throw new UsageError(`The recorded run never ran a tool named ${idle}. Take it out of "live".`);
  return recording.report(id);
}

/** One run as it stood just before the entry that is being checked. */
interface Scene {
  id: string;
  agent: Agent;
  state: RunState;
  log: Logged[];
}

/** Walks the recorded log, and at each entry asks what today's agent would have done. */
class Check {
  readonly ranLive = new Set<string>();

  constructor(
    private readonly recording: Recording,
    private readonly options: ReplayAgentOptions,
  ) {}

  async run(agent: Agent, id: string): Promise<void> {
    const log = await this.recording.log(id);
    const entries = entriesOf(log);
    const final = stateOf(entries);
    if (!final.spec) throw new UsageError(`The file has no step of ${id}. Make it with: longhaul export`);
    const today = todaysSpec(agent, final.spec, final.model);
    // A resume or a fork describes the agent anew, and only the last description can be today's.
    const describedAt = entries.findLastIndex(({ type }) => type === 'opened');
    const scene: Scene = { id, agent, state: emptyState(), log };
    const firstStep = stateOf(entries.slice(0, describedAt + 1)).step + 1;
    const ignored = Object.fromEntries((this.options.ignore ?? []).map((field) => [field, today[field]]));
    refute(id, `the request for step ${firstStep}`, differencesInSetUp({ ...final.spec, ...ignored }, today)[0]);

    const gates = new Map<OpenCall, GateReason>();
    for (const [position, entry] of entries.entries()) {
      if (position > describedAt) await checkRequest(scene, entry, today);
      const call = 'index' in entry ? callAt(scene.state, entry) : undefined;
      if (call && entry.type === 'gated' && !gates.has(call)) gates.set(call, entry.reason);
      if (call && entry.type === 'result') {
        const where = `the call ${call.id} of ${call.name} in step ${call.step}`;
        refute(id, where, await this.#callDifference(scene, call, entry, gates.get(call)));
      }
      apply(scene.state, entry);
    }
  }

  async #callDifference(
    scene: Scene,
    call: OpenCall,
    entry: Result,
    gate?: GateReason,
  ): Promise<Difference | undefined> {
    const tool = await this.#find(scene.agent, call.name);
    if (!tool) return undefined;
    const { phase } = call;
    const invalid = await inputDifference(tool, call, entry);
    if (invalid) return invalid.difference;
    const gated = await approvalDifference(tool, call, gate);
    if (gated) return gated;
    if (phase?.type === 'delegated' && tool.subagent) await this.run(tool.subagent, phase.child);
    // The body of a call that was rejected or interrupted gave no result.
    const hasRun = phase?.type === 'started' && !entry.interrupted;
    return hasRun && this.options.live?.includes(tool.name) ? this.#runLive(scene, tool, call, entry) : undefined;
  }

  #runLive({ id, log }: Scene, tool: Tool, call: OpenCall, result: Result): Promise<Difference | undefined> {
    this.ranLive.add(tool.name);
    return resultDifference(tool, call, result, { runId: id, log, recording: this.recording });
  }

  /** An MCP server is started only for a tool that is live. */
  async #find({ tools, sources }: Agent, name: string): Promise<Tool | undefined> {
    let tool = tools.find((each) => each.name === name);
    if (this.options.live?.includes(name)) for (const source of sources) tool ??= await source.find(name);
    return tool;
  }
}

/** The model's limits and the tools of MCP servers are taken as recorded, since only a server could tell them. */
function todaysSpec(agent: Agent, recorded: AgentSpec, model: string | undefined): AgentSpec {
  const spec = specOfAgent(agent, agent.tools, { model: model ?? agent.model, limits: recorded.limits });
  const isListed = (tool: AgentSpec['tools'][number]) =>
    'name' in tool && agent.sources.some(({ name }) => tool.name.startsWith(`${name}__`));
  const tools = spec.tools.toSpliced(agent.tools.length, 0, ...recorded.tools.filter(isListed));
  return JSON.parse(JSON.stringify({ ...spec, tools })) as AgentSpec;
}

/** With the same set-up and the same results, a request can differ only in whether a summary comes first. */
async function checkRequest({ id, agent, state }: Scene, entry: Entry, today: AgentSpec): Promise<void> {
  if (entry.type !== 'reply' && entry.type !== 'summary') return;
  const step = state.step + 1;
  const spec = { ...specOf(state), compactAtTokens: today.compactAtTokens };
  const [recorded, now] = [state, { ...state, spec }].map((each) => (needsCompaction(each) ? 'a summary' : 'a step'));
  refute(id, `the request for step ${step}`, firstDifference('what it asks for', recorded, now));
  if (entry.type === 'reply') refute(id, `the answer in step ${step}`, await answerDifference(agent, entry));
}

function refute(id: string, where: string, difference: Difference | undefined): void {
  if (!difference) return;
  const [recorded, now] = excerptsOf(difference);
  // Not an AssertionError, whose message jest replaces with both values in full.
  throw new Error(
    `The agent differs from the run ${id} at ${where}, in ${difference.what}:\n  recorded: ${recorded}\n  now:      ${now}`,
  );
}
