import { type Agent, agentsByName } from '../agent/agent.js';
import { parseContext, resolveSystem } from '../agent/context.js';
import { AGENT } from '../agent/reference.js';
import type { Agents } from '../calls/prepare.js';
import { UsageError } from '../common/errors.js';
import { checkArgument, checkOptions, is } from '../common/options.js';
import { toEntries } from '../history/lineage.js';
import { SOURCE, type Source } from '../history/replay/file.js';
import { READ_OPTIONS, type ReadOptions, Recording } from '../history/replay/recording.js';
import { joinText } from '../log/content.js';
import { needsCompaction } from '../log/context.js';
import { nameOf } from '../log/deferred.js';
import { type Difference, differencesInSetUp, excerptSides, firstDifference } from '../log/difference.js';
import type { Gated, Result } from '../log/entries.js';
import { apply, fold } from '../log/fold.js';
import type { Entry } from '../log/log.js';
import type { RunReport } from '../log/report.js';
import type { AgentSpec } from '../log/spec.js';
import { callAt, emptyState, getSpec, type OpenCall } from '../log/state.js';
import { checkOutput } from '../model/output.js';
import { describeAgent, findFirstModel } from '../model/spec.js';
import { SUMMARY_TOOL } from '../model/summary.js';
import { compareCall, type RecordedRun } from './recorded-calls.js';

export interface ReplayAgentOptions extends ReadOptions {
  /** The tools that really run, in sub-agents too. Each must give the recorded result. */
  live?: string[];
  /** The parts of a request that may differ from the recorded one. */
  ignore?: ('model' | 'system' | 'tools' | 'params' | 'maxTokens')[];
}

export async function checkAgent(agent: Agent, source: Source, options: ReplayAgentOptions): Promise<RunReport> {
  checkArgument('replayAgent()', 'the agent', agent, is.required(AGENT));
  checkArgument('replayAgent()', 'the source', source, SOURCE);
  checkOptions('replayAgent()', options, {
    live: is.listOf(is.string),
    ignore: is.listOf(is.oneOf('model', 'system', 'tools', 'params', 'maxTokens')),
    ...READ_OPTIONS,
  });
  const recording = await Recording.read(source, options);
  const { id, runIds } = recording;
  if (runIds[0] !== id) throw new UsageError(`${id} is a batch. Export one of its runs.`);
  const check = new Check(recording, options);
  const sources = [...agentsByName([agent]).values()].flatMap((each) => each.sources);
  const needsFiles = options.live?.find((name) =>
    sources.some(({ workspace, toolNames }) => workspace && toolNames?.includes(name)),
  );
  if (needsFiles)
    throw new UsageError(`A recording has no workspace for ${needsFiles} to run in. Take it out of "live".`);
  await check.run([agent], id).finally(() => Promise.all(sources.map((each) => each.close())));
  const idle = options.live?.find((name) => !check.ranLive.has(name));
  if (idle) throw new UsageError(`The recording has no result from the body of ${idle}. Take it out of "live".`);
  return recording.report(id);
}

/** Walks the recorded log, and at each entry asks what today's agent would have done. */
class Check {
  readonly ranLive = new Set<string>();

  constructor(
    private readonly recording: Recording,
    private readonly options: ReplayAgentOptions,
  ) {}

  async run(agents: Agents, id: string): Promise<void> {
    const [agent] = agents;
    const log = await this.recording.log(id);
    const entries = toEntries(log);
    const final = fold(entries);
    if (!final.spec) throw new UsageError(`The file has no step of ${id}. Make it with: longhaul export`);
    const context = await parseContext(agent, final.givenContext, final.spec.context);
    // A resume or a fork describes the agent anew, and only the last description can be today's.
    const describedAt = entries.findLastIndex(({ type }) => type === 'opened');
    const { spec: described = final.spec, step } = fold(entries.slice(0, describedAt + 1));
    const today = todaysSpec(agent, described, final.model, await resolveSystem(agent, context));
    const contexts = { context, givenContext: final.givenContext ?? {} };
    const run: RecordedRun = { id, agents, state: emptyState(), log, contexts, recording: this.recording };
    const findDifference = (recorded: AgentSpec, now: AgentSpec) => {
      const ignored = Object.fromEntries((this.options.ignore ?? []).map((field) => [field, now[field]]));
      return differencesInSetUp({ ...recorded, ...ignored }, now)[0];
    };
    throwIfDifferent(id, `the request for step ${step + 1}`, findDifference(described, today));

    const gates = new Map<OpenCall, Gated>();
    for (const [position, entry] of entries.entries()) {
      if (position > describedAt) await checkRequest(run, entry, today);
      const call = 'index' in entry ? callAt(run.state, entry) : undefined;
      if (call && entry.type === 'gated' && !gates.has(call)) gates.set(call, entry);
      if (call && entry.type === 'result') {
        const where = `the call ${call.id} of ${call.name} in step ${call.step}`;
        throwIfDifferent(id, where, await this.#callDifference(run, call, entry, gates.get(call)));
      }
      apply(run.state, entry);
      if (entry.type !== 'switched' || position < describedAt) continue;
      const now = todaysSpec(agent, getSpec(run.state), undefined, await resolveSystem(agent, context));
      throwIfDifferent(id, `the request for step ${run.state.step + 1}`, findDifference(getSpec(run.state), now));
    }
  }

  async #callDifference(
    run: RecordedRun,
    call: OpenCall,
    entry: Result,
    gate?: Gated,
  ): Promise<Difference | undefined> {
    // In a dry fork or a corrected program, neither the body nor the rule for approval had a say in these.
    if (entry.held ?? entry.replayed ?? entry.reused) return undefined;
    const { name, phase } = call;
    const tool = run.agents[0].tools.find((each) => each.name === name);
    // The body of a call that was rejected or interrupted gave no result.
    const isLive = !!this.options.live?.includes(name) && phase?.type === 'started' && !entry.interrupted;
    // An MCP server is started only for a tool that is live.
    if (!tool && !(isLive && run.state.spec?.traits[name])) return undefined;
    if (isLive) this.ranLive.add(name);
    const difference = await compareCall({ call, result: entry, gate, isLive, marks: run.state.replyMarks }, run);
    if (!difference && phase?.type === 'delegated' && tool?.subagent)
      await this.run([tool.subagent, ...run.agents], phase.child);
    return difference;
  }
}

/** The model's limits and the tools of MCP servers are taken as recorded, since only a server could tell them. */
function todaysSpec(
  agent: Agent,
  recorded: AgentSpec,
  named: string | undefined,
  system: AgentSpec['system'],
): AgentSpec {
  // The model saw a program's tools in its parent's request, which is checked there.
  if (agent.isProgram) return recorded;
  const model = findFirstModel(agent, { model: named, choice: recorded.choice });
  const isListed = (tool: AgentSpec['tools'][number]) =>
    'name' in tool &&
    agent.sources.some(({ name, toolNames }) => toolNames?.includes(tool.name) ?? tool.name.startsWith(`${name}__`));
  const { limits } = recorded;
  const own = agent.tools.map((tool) => {
    const hasSources = tool.subagent?.isProgram && tool.subagent.sources.length > 0;
    const definition = hasSources && recorded.tools.find((each) => nameOf(each) === tool.name);
    return definition ? { ...tool, definition } : tool;
  });
  const spec = describeAgent(agent, own, {
    named,
    model,
    limits,
    system,
    recorded: recorded.tools.filter(isListed),
  });
  const tools = spec.tools.filter((tool) => tool !== SUMMARY_TOOL || recorded.format > 1);
  return JSON.parse(JSON.stringify({ ...spec, tools })) as AgentSpec;
}

/** With the same settings and the same results, a request can differ only in whether a summary comes first. */
async function checkRequest(
  { id, agents: [agent], state }: RecordedRun,
  entry: Entry,
  today: AgentSpec,
): Promise<void> {
  if (state.program || (entry.type !== 'reply' && entry.type !== 'summary')) return;
  const step = state.step + 1;
  const { choice, compactAtTokens } = getSpec(state);
  const spec = {
    ...getSpec(state),
    compactAtTokens: agent.compactAtTokens ?? (choice ? compactAtTokens : today.compactAtTokens),
  };
  const [recorded, now] = [state, { ...state, spec }].map((each) => (needsCompaction(each) ? 'a summary' : 'a step'));
  throwIfDifferent(id, `the request for step ${step}`, firstDifference('what it asks for', recorded, now));
  if (entry.type !== 'reply' || !agent.output || (entry.stop !== 'answer' && entry.stop !== 'invalid')) return;
  const { output, feedback } = await checkOutput(joinText(entry.content), agent, today);
  const difference = firstDifference('its output', entry.feedback ?? entry.output, feedback ?? output);
  throwIfDifferent(id, `the answer in step ${step}`, difference);
}

function throwIfDifferent(id: string, where: string, difference: Difference | undefined): void {
  if (!difference) return;
  const [recorded, now] = excerptSides(difference);
  // This is no AssertionError, whose message jest replaces with both values in full.
  throw new Error(
    `The agent differs from the run ${id} at ${where}, in ${difference.what}:\n  recorded: ${recorded}\n  now:      ${now}`,
  );
}
