/** Who has said what in a run, as far as the rule against injection needs to know. */
import type Anthropic from '@anthropic-ai/sdk';
import { readsOf, type Tool } from '../agent/tool.js';
import { listValues } from '../common/json.js';
import { isInvalidInput } from '../log/calls.js';
import { joinText, promptToText, type ResultContent, toolUses } from '../log/content.js';
import type { Result } from '../log/entries.js';
import { apply } from '../log/fold.js';
import { isOldFormat } from '../log/format.js';
import type { Item, Logged, ReplyItem } from '../log/log.js';
import { type Marks, markServerResults, type Reads, readsOfServerBlock } from '../log/marks.js';
import type { ToolTraits } from '../log/spec.js';
import { callAt, emptyState, inputOf } from '../log/state.js';

export type Reading = { at: number } & (
  | { by: 'user'; text: string }
  /** The input of a call, once the model has read something private. */
  | { by: 'model'; input: unknown; isOutbound: boolean }
  /** A summary from format 1 or 2, of results that are gone. */
  | { by: 'unknown' }
  | {
      by: 'tool';
      tool: string;
      input: unknown;
      text: string;
      /** The rest of a result that was shortened. */
      readWhole?: () => Promise<ResultContent>;
      reads: Reads;
      isOutbound: boolean;
      /** The model had read something private when it wrote `input`. */
      wasInformed?: boolean;
      mayWrite?: boolean;
      /** The tool's body is known to have run with `input`. */
      hasSucceeded?: boolean;
    }
);

export interface Source {
  log: Logged[];
  /** Today's tool of that agent. A spec of format 1 or 2 does not say what kind of results it gives. */
  findTool: (agent: string, name: string) => Promise<Tool | undefined>;
  readWhole: (result: Result) => Promise<ResultContent>;
}

/** One run's readings, in the order of its log. */
export async function listReadings({ log, findTool, readWhole }: Source): Promise<Reading[]> {
  const readings: Reading[] = [];
  const state = emptyState();
  const asked = new Map<string, Anthropic.ToolUseBlockParam>();
  // Inherited items come before the state that describes them.
  const inherited = log.flatMap(({ entry }) => (entry.type === 'carried' && entry.state) || []).at(0);
  const isSubagent = log.some(({ entry }) => entry.type === 'begun' && entry.input.parent) || !!inherited?.above;
  /** Of inherited items and of old formats, nobody knows what the model had read by then. */
  const isInformed = (marks: Marks = {}) => !state.spec || isOldFormat(state) || !!(marks.private ?? marks.hasUnmarked);

  async function findTraits(name: string): Promise<ToolTraits | undefined> {
    const spec = state.spec ?? inherited?.spec;
    const traits = spec?.traits[name];
    const today = traits && isOldFormat(spec) && (await findTool(spec.name, name));
    return today ? { ...traits, reads: readsOf(today), outbound: today.outbound || undefined } : traits;
  }

  async function take(item: Item, at: number): Promise<void> {
    if (item.type === 'user' && !isSubagent) readings.push({ by: 'user', text: promptToText(item.text), at });
    if (item.type === 'reply') await takeReply(item, at);
    if (item.type === 'result') await takeResult(item, at);
  }

  async function takeReply({ step, content }: ReplyItem, at: number): Promise<void> {
    for (const [index, call] of toolUses(content).entries()) asked.set(`${step}.${index}`, call);
    const knowsSecrets = isInformed(markServerResults(state.marks, content));
    for (const block of content) {
      if ('input' in block && knowsSecrets)
        readings.push({ by: 'model', input: block.input, isOutbound: !!(await findTraits(block.name))?.outbound, at });
      const [reads, tool] = [readsOfServerBlock(block), block.type.replace('_tool_result', '')];
      if (reads !== 'public')
        readings.push({ by: 'tool', tool, input: {}, text: JSON.stringify(block), reads, isOutbound: true, at });
    }
  }

  async function takeResult(result: Result, at: number): Promise<void> {
    const call = callAt(state, result);
    const { name: tool = '', input } = asked.get(`${result.step}.${result.index}`) ?? {};
    const hasRun = call ? (call.answer ?? (call.phase && call.phase.type !== 'gated')) : !result.isError;
    const traits = hasRun && !result.held && !result.deniedBy && (await findTraits(tool));
    if (!traits) return;
    const { reads = 'private', idempotent, parallel } = traits;
    const text = joinText(result.content);
    if (isInvalidInput(tool, result)) {
      if (reads === 'untrusted') readings.push({ by: 'tool', tool, input: {}, text: '', reads, isOutbound: false, at });
    } else if (traits.external && reads === 'public') {
      // This is `ask_user`. An option that the user has picked is still the model's wording.
      if (!listValues(input).includes(text)) readings.push({ by: 'user', text, at });
    } else {
      readings.push({
        by: 'tool',
        tool,
        input: result.changed?.input ?? (call ? inputOf(call) : input),
        text,
        readWhole: result.whole && (() => readWhole(result)),
        reads,
        isOutbound: !!traits.outbound,
        wasInformed: isInformed(state.replyMarks),
        mayWrite: !(idempotent && parallel),
        // An inherited item has the model's input, whatever an approver made of it.
        hasSucceeded: !!call && !result.isError && !result.replayed,
        at,
      });
    }
  }

  for (const { entry, at } of log) {
    if (entry.type === 'carried') {
      for (const item of entry.items) await take(item, at);
      const isCut = entry.items.some(({ type }) => type === 'note') && !asked.has('1.0');
      if (isCut && (isOldFormat(entry) || entry.state?.marks?.hasUnmarked)) readings.push({ by: 'unknown', at });
    }
    if (entry.type === 'begun' && entry.input.prompt) await take({ type: 'user', text: entry.input.prompt }, at);
    if (entry.type === 'message') await take({ type: 'user', text: entry.text }, at);
    if (entry.type === 'reply' || entry.type === 'result') await take(entry, at);
    apply(state, entry);
  }
  return [{ by: 'user', text: joinText(state.spec?.system ?? ''), at: 0 }, ...readings];
}
