/** What today's tools and output schema make of what the model wrote then. */
import { checkOutput } from '../activities/model.js';
import { contentOf } from '../activities/results.js';
import { sanitise } from '../activities/secrets.js';
import { directiveIn, endOfBody } from '../activities/tool-body.js';
import { parseInput } from '../activities/tools.js';
import type { Agent } from '../agents/agent.js';
import type { Tool } from '../agents/tool.js';
import { type Difference, firstDifference } from '../core/difference.js';
import { messageOf } from '../core/errors.js';
import { type GateReason, type Reply, type Result, type ResultContent, textOf } from '../core/log.js';
import type { Logged } from '../core/report.js';
import { payloadLimits } from '../core/size.js';
import type { OpenCall } from '../core/state.js';
import { findResult } from '../history/results.js';
import type { Recording } from '../replay/recording.js';

/** Present if the input was refused, then or now, which settles the call. */
export async function inputDifference(
  tool: Tool,
  call: OpenCall,
  { content, isError }: Result,
): Promise<{ difference?: Difference } | undefined> {
  const refusal = await parseInput(tool, call).then(
    () => undefined,
    (error: unknown) => `Error: ${messageOf(error)}`,
  );
  const wasRefused = isError && textOf(content).startsWith(`Error: Invalid input for ${tool.name}:\n`);
  if (!refusal && !wasRefused) return undefined;
  return { difference: firstDifference('its result', content, refusal ?? '(the input is valid, so the tool runs)') };
}

/** `gate` is why the recorded call first waited for a person, if it did. */
export async function approvalDifference(
  tool: Tool,
  call: OpenCall,
  gate: GateReason | undefined,
): Promise<Difference | undefined> {
  // After a Reset the rule is not asked.
  if (gate === 'reset') return undefined;
  const asks = await parseInput(tool, call)
    .then((input) => tool.needsApproval(input))
    .catch(() => true);
  return firstDifference('whether it needs approval', gate === 'rule', !!asks);
}

/** Runs the tool's body once, as the attempt that gave the recorded result. */
export async function resultDifference(
  tool: Tool,
  call: OpenCall,
  result: Result,
  { runId, log, recording }: { runId: string; log: Logged[]; recording: Recording },
): Promise<Difference | undefined> {
  const end = await endOfBody(tool, await parseInput(tool, call), new AbortController().signal, {
    runId,
    callId: call.id,
    idempotencyKey: `replay-${crypto.randomUUID()}`,
    attempt: result.attempts ?? 1,
    progress: () => {},
    wholeResult: async (name) => textOf(await recording.whole(findResult(log, name))),
  });
  if (end.type !== 'returned') return compare(await recording.whole(result), `Error: ${end.message}`);
  const directive = directiveIn(end);
  if (directive && directive.type !== 'content') return compare(result.content, `(${directive.type})`);
  const now = contentOf(end.value, payloadLimits(true).media);
  // Of a result that was shortened, the text is kept whole.
  return compare(await recording.whole(result), result.whole && typeof now !== 'string' ? textsOf(now) : now);
}

const textsOf = (blocks: Exclude<ResultContent, string>) =>
  blocks.flatMap((block) => (block.type === 'text' ? [block.text] : [])).join('\n');

const compare = (recorded: ResultContent, now: ResultContent) =>
  firstDifference('its result', recorded, typeof now === 'string' ? sanitise(now) : now);

export async function answerDifference(agent: Agent, reply: Reply): Promise<Difference | undefined> {
  if (!agent.output || (reply.stop !== 'answer' && reply.stop !== 'invalid')) return undefined;
  const { output, feedback } = await checkOutput(agent, textOf(reply.content));
  return firstDifference('its output', reply.feedback ?? reply.output, feedback ?? output);
}
