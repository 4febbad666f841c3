/** Who has said what in a run, as far as the rule against injection needs to know. */
import type Anthropic from '@anthropic-ai/sdk';
import { readsOf, type Tool } from '../agent/tool.js';
import { isInvalidInput } from '../log/calls.js';
import { joinText, promptToText, type ResultContent, toolUses } from '../log/content.js';
import type { Result } from '../log/entries.js';
import { apply } from '../log/fold.js';
import { isOldFormat } from '../log/format.js';
import type { Item, Logged } from '../log/log.js';
import { type Reads, readsOfServerBlock } from '../log/marks.js';
import { callAt, emptyState, inputOf } from '../log/state.js';

export type Reading = { at: number } & (
  | { by: 'user'; text: string }
  /** The input of a call. */
  | { by: 'model'; input: unknown }
  /** A summary from format 1 or 2, of results that are gone. */
  | { by: 'unknown' }
  | {
      by: 'tool';
      tool: string;
      input: unknown;
      text: string;
      /** The rest of a result that was shortened. */
      readWhole?: () => Promise<ResultContent>;
      /** The model had read something private when it wrote `input`. */
      wasInformed: boolean;
      reads: Reads;
      isOutbound: boolean;
    }
);

export interface Source {
  log: Logged[];
  /** Today's tool of that agent. A spec of format 1 or 2 does not say what kind of results it gives. */
  findTool: (agent: string, name: string) => Tool | undefined;
  readWhole: (result: Result) => Promise<ResultContent>;
}

/** One run's readings, in the order of its log. */
export function listReadings({ log, findTool, readWhole }: Source): Reading[] {
  const readings: Reading[] = [];
  const state = emptyState();
  const asked = new Map<string, Anthropic.ToolUseBlockParam>();
  // Inherited items come before the state that describes them.
  const inherited = log.flatMap(({ entry }) => (entry.type === 'carried' && entry.state) || []).at(0);
  const isSubagent = log.some(({ entry }) => entry.type === 'begun' && entry.input.parent) || !!inherited?.above;

  function take(item: Item, at: number): void {
    if (item.type === 'user' && !isSubagent) readings.push({ by: 'user', text: promptToText(item.text), at });
    if (item.type === 'reply') {
      for (const [index, call] of toolUses(item.content).entries()) asked.set(`${item.step}.${index}`, call);
      readings.push(...readReply(item.content, at));
    }
    if (item.type === 'result') takeResult(item, at);
  }

  function takeResult(result: Result, at: number): void {
    const call = callAt(state, result);
    const { name: tool = '', input } = asked.get(`${result.step}.${result.index}`) ?? {};
    const hasRun = call ? (call.answer ?? (call.phase && call.phase.type !== 'gated')) : !result.isError;
    if (!hasRun || result.held || result.deniedBy || isInvalidInput(tool, result)) return;
    const spec = state.spec ?? inherited?.spec;
    const [today, traits] = [findTool(spec?.name ?? '', tool), spec?.traits[tool]];
    if (!traits) return;
    const reads = traits.reads ?? (today ? readsOf(today) : 'private');
    const text = joinText(result.content);
    // Of the external tools only `ask_user` is public, and its result is the user's own word.
    if (traits.external && reads === 'public') return void readings.push({ by: 'user', text, at });
    const { private: tools, hasUnmarked } = state.replyMarks ?? { hasUnmarked: true };
    readings.push({
      by: 'tool',
      tool,
      input: result.changed?.input ?? (call ? inputOf(call) : input),
      text,
      readWhole: result.whole && (() => readWhole(result)),
      wasInformed: !!(tools ?? hasUnmarked),
      at,
      reads,
      isOutbound: !!today?.outbound,
    });
  }

  for (const { entry, at } of log) {
    if (entry.type === 'carried') {
      for (const item of entry.items) take(item, at);
      const isCut = entry.items.some(({ type }) => type === 'note') && !asked.has('1.0');
      if (isCut && (isOldFormat(entry) || entry.state?.marks?.hasUnmarked)) readings.push({ by: 'unknown', at });
    }
    if (entry.type === 'begun' && entry.input.prompt) take({ type: 'user', text: entry.input.prompt }, at);
    if (entry.type === 'message') take({ type: 'user', text: entry.text }, at);
    if (entry.type === 'reply' || entry.type === 'result') take(entry, at);
    apply(state, entry);
  }
  return [{ by: 'user', text: joinText(state.spec?.system ?? ''), at: 0 }, ...readings];
}

function readReply(content: Anthropic.ContentBlockParam[], at: number): Reading[] {
  return content.flatMap((block): Reading[] => {
    if ('input' in block) return [{ by: 'model', input: block.input, at }];
    const reads = readsOfServerBlock(block);
    if (reads === 'public') return [];
    const tool = block.type.replace('_tool_result', '');
    return [
      { by: 'tool', tool, input: {}, text: JSON.stringify(block), reads, isOutbound: false, wasInformed: false, at },
    ];
  });
}
