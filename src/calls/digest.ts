/** Short names for what a step asked for and what it got, by which a run notices that it repeats itself. */
import { createHash } from 'node:crypto';
import type Anthropic from '@anthropic-ai/sdk';
import { stringify } from 'safe-stable-stringify';
import type { ResultBlock } from '../log/content.js';
import type { CallTask } from '../log/protocol.js';
import { findCommand } from '../log/stuck.js';

/** A test runner prints how long it took, which says nothing of progress. */
const DURATION = /(?<![\w.])\d[\d.]* ?(ms|s|secs?|seconds?)\b|duration_ms:? [\d.]+/g;

const hash = (text: string) => createHash('sha256').update(text).digest('hex').slice(0, 12);

/** Neither the order of the calls nor that of their keys counts. */
export function digestCalls(content: Anthropic.ContentBlockParam[]): string {
  const calls = content.filter((block) => block.type === 'tool_use' || block.type === 'server_tool_use');
  return hash(String(calls.map(({ name, input }) => stringify([name, input])).sort()));
}

/**
 * Takes the whole text, before it is shortened. The call's own id differs each time, so it is left out. The snapshot
 * counts, because a command that prints nothing may still get on with the files.
 */
export function digestResult(
  { step, id, input }: CallTask & { input?: unknown },
  text: string,
  media: ResultBlock[],
  snapshot = '',
): string {
  const steady = findCommand(input) === undefined ? text : text.replace(DURATION, '');
  return hash(steady.replaceAll(`${step}:${id}`, '\0').replaceAll(id, '\0') + JSON.stringify(media) + snapshot);
}
