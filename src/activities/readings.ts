/** Gathers what a top run and all its sub-agents have said and read. */
import pLimit from 'p-limit';
import type { Agent } from '../agent/agent.js';
import type { Tool } from '../agent/tool.js';
import { listReadings, type Reading, type Source } from '../calls/readings.js';
import { getConverter } from '../history/live.js';
import { readWhole } from '../history/results.js';
import { samePlace } from '../log/entries.js';
import type { Logged } from '../log/log.js';
import type { ActivityAttempt } from './attempt.js';
import type { RunLogs } from './run-logs.js';

export class Readings {
  /** The log of a sub-agent that has ended stays the same object, so it is gone through once. */
  readonly #known = new WeakMap<Logged[], Reading[]>();

  constructor(
    private readonly logs: RunLogs,
    private readonly agents: Map<string, Agent>,
  ) {}

  async list(attempt: ActivityAttempt): Promise<Reading[]> {
    const [top = attempt.runId] = (await this.listAncestors(attempt)).map(({ id }) => id);
    return (await this.#readFamily(attempt, top)).sort((a, b) => a.at - b.at);
  }

  /** The run and those above it, the top one first. */
  async listAncestors(attempt: ActivityAttempt, id = attempt.runId): Promise<{ id: string; log: Logged[] }[]> {
    const log = await this.logs.read(attempt.client, id);
    const parent = log.map(({ entry }) => entry).findLast((entry) => entry.type === 'begun')?.input.parent;
    return [...(parent ? await this.listAncestors(attempt, parent.id) : []), { id, log }];
  }

  async #readFamily(attempt: ActivityAttempt, id: string, hasEnded = false): Promise<Reading[]> {
    const log = await this.logs.read(attempt.client, id, hasEnded);
    const own = this.#known.get(log) ?? (await listReadings(this.#toSource(log, attempt)));
    this.#known.set(log, own);
    const entries = log.map(({ entry }) => entry);
    const results = entries.filter((entry) => entry.type === 'result');
    const children = new Map(entries.flatMap((entry) => (entry.type === 'delegated' ? [[entry.child, entry]] : [])));
    const below = await pLimit(8).map(children.values(), (call) =>
      this.#readFamily(
        attempt,
        call.child,
        results.some((result) => samePlace(result, call)),
      ),
    );
    return [...own, ...below.flat()];
  }

  #toSource(log: Logged[], { client }: ActivityAttempt): Source {
    return {
      log,
      readWhole: (result) => readWhole(getConverter(client), result),
      findTool: (agent, name) => this.#findTool(agent, name),
    };
  }

  async #findTool(agent: string, name: string): Promise<Tool | undefined> {
    const { tools = [], sources = [] } = this.agents.get(agent) ?? {};
    let tool: Tool | undefined = tools.find((each) => each.name === name);
    for (const source of sources) tool ??= await source.find(name);
    return tool;
  }
}
