import { content, type ContentBlock } from '../agent/returns.js';
import { joinText, type ResultContent } from '../log/content.js';
import type { Result } from '../log/entries.js';
import type { SettleTask } from '../log/protocol.js';
import { applyAfterCall } from './hooks.js';
import type { Agents } from './prepare.js';
import { errorResult, makeResult, markJson, type ResultStore, toContent } from './result.js';

/** Makes the result of a call whose outcome did not come from its body. No hook applies without `agents`. */
export async function settleCall(
  task: SettleTask,
  agents: Agents | undefined,
  store: ResultStore,
  ofSubagent?: Partial<Result>,
): Promise<Result> {
  async function finish(given: ResultContent, isOurWords: boolean, more: Partial<Result>): Promise<Result> {
    const input = task.changed ? task.changed.input : task.input;
    const reviewed = isOurWords || !agents ? undefined : await applyAfterCall({ task, agents, input }, given, store);
    const { content: seen = given, ...rest } = { ...more, ...reviewed };
    return rest.isError ? errorResult(task, joinText(seen), store, rest) : makeResult(task, seen, store, rest);
  }
  if ('result' in task) return task.result;
  if ('text' in task) {
    const { text, isError, isJson, interrupted, repeat, waited } = task;
    const flags = { ...(isError && { isError }), isJson, interrupted, repeat, waited };
    return finish(text, !task.subagent, { ...flags, ...ofSubagent });
  }
  const { result, isBlocks, isError } = task.answer;
  const value = isBlocks ? content(result as ContentBlock[]) : result;
  const given = await toContent(value, store.limits.media);
  return finish(given, false, { ...(isError && { isError }), ...markJson(value), repeat: task.repeat });
}
