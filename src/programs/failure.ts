/** What the model is told of a program that has failed: where, why, and what it has done all the same. */
import { brief, count, head, tail } from '../common/text.js';
import { toolUses } from '../log/content.js';
import { isReusable } from '../log/program.js';
import type { Transcript } from '../log/transcript.js';
import type { TurnEnd } from './turn.js';

const MAX_LISTED = 20;
const MAX_CHARS = 5000;
const REUSE =
  'If your next program makes one of these calls with the same input, it gets the recorded result, and the call does not run again.';
const NO_REUSE = 'Those changes stay. If your next program makes one of these calls, it runs again.';

export function describeFailure({ reason, line, log }: TurnEnd & { type: 'failed' }, transcript: Transcript): string {
  const code = line && transcript.state.program?.code.split('\n')[line - 1];
  const { done, edits, unknown } = listEffects(transcript);
  return [
    `The program failed${line ? ` at line ${line}` : ''}. ${head(reason, MAX_CHARS)}`,
    code && `Line ${line}: ${brief(code, 200)}`,
    log && `Its log:\n${tail(log.trimEnd(), MAX_CHARS)}`,
    done.length > 0 && `${count(done.length, 'call')} had an effect:\n${list(done)}\n${REUSE}`,
    edits.length > 0 && `${count(edits.length, 'call')} changed the working folder:\n${list(edits)}\n${NO_REUSE}`,
    unknown.length > 0 && `${count(unknown.length, 'call')} failed, and may have had an effect:\n${list(unknown)}`,
    done.length + edits.length + unknown.length === 0 &&
      'It has finished no sub-agent, and no call that is unsafe to repeat.',
  ]
    .filter(Boolean)
    .join('\n');
}

function listEffects({ state, items }: Transcript): Record<'done' | 'edits' | 'unknown', string[]> {
  const effects = { done: [] as string[], edits: [] as string[], unknown: [] as string[] };
  let calls: ReturnType<typeof toolUses> = [];
  for (const item of items) {
    if (item.type === 'reply') calls = toolUses(item.content);
    const call = item.type === 'result' && !item.held && !item.replayed && calls[item.index];
    if (!call) continue;
    const words = `${call.name}(${brief(JSON.stringify(call.input), 100)})`;
    // A workspace's calls are safe to repeat only from the same files, and a failed program leaves others.
    if (!isReusable(state.spec?.traits[call.name])) {
      if (item.changedFiles) effects.edits.push(words);
    } else if (!item.isError) effects.done.push(words);
    else if (item.mayHaveHadEffect) effects.unknown.push(words);
  }
  return effects;
}

/** The first and the last, since those show how far a loop has come. */
function list(calls: string[]): string {
  const left = calls.length - MAX_LISTED;
  return (left > 0 ? calls.toSpliced(MAX_LISTED / 2, left, `… and ${left} more …`) : calls).join('\n');
}
