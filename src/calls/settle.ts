import { content, type ContentBlock } from '../agent/returns.js';
import { joinText } from '../log/content.js';
import type { Result } from '../log/entries.js';
import type { SettleTask } from '../log/protocol.js';
import { errorResult, makeResult, type ResultStore, toContent } from './result.js';

/** Makes the result of a call whose outcome did not come from its body. */
export async function settleCall(task: SettleTask, store: ResultStore, ofSubagent?: Partial<Result>): Promise<Result> {
  if ('result' in task) return task.result;
  if ('text' in task) {
    const { text, isError, interrupted, repeat, waited } = task;
    return (isError ? errorResult : makeResult)(task, text, store, { interrupted, repeat, waited, ...ofSubagent });
  }
  const { result, isBlocks, isError } = task.answer;
  const given = await toContent(isBlocks ? content(result as ContentBlock[]) : result, store.limits.media);
  const more = { repeat: task.repeat };
  return isError ? errorResult(task, joinText(given), store, more) : makeResult(task, given, store, more);
}
