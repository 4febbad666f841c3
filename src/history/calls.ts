/** The calls that a run has made, with those of its sub-agents. */
import { stringify } from 'safe-stable-stringify';
import { isInvalidInput } from '../log/calls.js';
import { toolUses } from '../log/content.js';
import { type CallPlace, samePlace } from '../log/entries.js';
import { apply } from '../log/fold.js';
import type { Item, Logged, ResultItem } from '../log/log.js';
import { callAt, emptyState } from '../log/state.js';
import { isUnknownRun, RunReader } from './reader.js';

export interface MadeCall extends CallPlace {
  /** The id of the run or sub-agent that made it. */
  run: string;
  tool: string;
  /** The model's, whatever an approver made of it. */
  input: unknown;
  approvedInput?: unknown;
  /** It is not idempotent, is external, or needed approval. */
  isEffect: boolean;
  subagent?: string;
  result?: ResultItem;
}

/** The same for every call of this tool with this input, in any order of keys. */
export const identifyCall = ({ tool, input }: Pick<MadeCall, 'tool' | 'input'>): string => stringify([tool, input]);

/** A log's own calls in order, without those whose input the tool's schema refused. */
export function listCalls(run: string, log: Logged[]): MadeCall[] {
  const calls: MadeCall[] = [];
  const state = emptyState();
  const update = (place: CallPlace, fields: Partial<MadeCall>) =>
    Object.assign(calls.findLast((call) => samePlace(call, place)) ?? {}, fields);
  function take(item: Item): void {
    if (item.type === 'result') {
      const { approvedInput } = callAt(state, item) ?? {};
      update(item, { result: item, approvedInput, ...((item.held ?? item.replayed) && { isEffect: true }) });
    }
    if (item.type !== 'reply') return;
    for (const [index, { name: tool, input }] of toolUses(item.content).entries()) {
      const traits = state.spec?.traits[tool];
      const isEffect = !!traits && (!traits.idempotent || !!traits.external);
      calls.push({ run, step: item.step, index, tool, input, isEffect });
    }
  }
  // Inherited items come before the state that describes their tools.
  state.spec = log.flatMap(({ entry }) => (entry.type === 'carried' && entry.state?.spec) || []).at(0);
  for (const { entry } of log) {
    if (entry.type === 'carried') entry.items.forEach(take);
    if (entry.type === 'reply' || entry.type === 'result') take(entry);
    if (entry.type === 'gated') update(entry, { isEffect: true });
    if (entry.type === 'delegated') update(entry, { subagent: entry.child });
    apply(state, entry);
  }
  return calls.filter(({ tool, result }) => !result || !isInvalidInput(tool, result));
}

/** Puts each sub-agent's calls, which `read` gives, after the call that started it. */
export async function addSubagentCalls(
  calls: MadeCall[],
  read: (id: string, call: MadeCall) => Promise<MadeCall[]>,
): Promise<MadeCall[]> {
  const all: MadeCall[][] = [];
  for (const call of calls) all.push([call], call.subagent ? await read(call.subagent, call) : []);
  return all.flat();
}

/** The run's whole log, which is empty if the run is gone. */
export async function readLog(reader: RunReader): Promise<Logged[]> {
  try {
    return await reader.log((await reader.snapshot()).current);
  } catch (error) {
    if (isUnknownRun(error)) return [];
    throw error;
  }
}

/** The calls in `log` or else in the whole run, and those of its sub-agents. */
export async function readCalls(reader: RunReader, log?: Logged[]): Promise<MadeCall[]> {
  const own = listCalls(reader.id, log ?? (await readLog(reader)));
  return addSubagentCalls(own, (id) => readCalls(new RunReader(reader.client, id)));
}
