/**
 * Asking for a summary of the context. The request keeps `system`, `tools` and the output format as they are, because a
 * change to any of them would miss the prompt cache just when the context is largest.
 */
import type Anthropic from '@anthropic-ai/sdk';
import { parseJson } from '../common/json.js';
import { joinText, toolUses } from '../log/content.js';
import type { Reply } from '../log/entries.js';
import type { AgentSpec, JsonSchema } from '../log/spec.js';
import { getSpec } from '../log/state.js';
import type { Transcript } from '../log/transcript.js';
import { enforcedSchema } from './output.js';
import { type ModelRequest, stepRequest } from './request.js';

/** For a typed agent whose answers have no field that could hold a summary. No format binds a call's input. */
export const SUMMARY_TOOL: Anthropic.Tool = {
  name: 'submit_summary',
  description: 'Hands in a summary of the conversation. Call it only when a summary_request says so.',
  input_schema: { type: 'object', properties: { summary: { type: 'string' } }, required: ['summary'] },
};

/** A field of the answer that takes any text. */
export function findTextField(schema: JsonSchema): string | undefined {
  // The format keeps limits such as `maxLength` only as words, in braces at the end of the description.
  const isFree = ({ type, format, description }: JsonSchema) =>
    type === 'string' && !format && !String(description).endsWith('}');
  return Object.entries((schema.properties ?? {}) as Record<string, JsonSchema>).find(([, field]) =>
    isFree(field),
  )?.[0];
}

type Place = { type: 'text' } | { type: 'field'; name: string } | { type: 'tool' };

/** Where the model is to put the summary. After a failed try it is plain text, whatever that costs. */
function placeSummary({ state }: Transcript): Place {
  const spec: AgentSpec = getSpec(state);
  const schema = state.setbacks === 0 ? enforcedSchema(spec) : undefined;
  const name = schema && findTextField(schema);
  if (name) return { type: 'field', name };
  return {
    type: schema && spec.tools.some((tool) => 'name' in tool && tool.name === SUMMARY_TOOL.name) ? 'tool' : 'text',
  };
}

const instructions = (place: Place) => `<summary_request>
The conversation is about to be replaced by a summary that you write now. ${howToReply(place)}
Include every instruction and preference that the user gave, what is done and what is left, each action that had an
effect or whose outcome is unknown (so that none is repeated), and the exact names, ids, paths and figures that the
rest of the work needs.
</summary_request>`;

function howToReply(place: Place): string {
  if (place.type === 'text') return 'Call no tool; reply with the summary alone.';
  if (place.type === 'tool') return `Give no answer; call ${SUMMARY_TOOL.name}, and no other tool.`;
  return `Call no tool. This is not your answer: put the whole summary in the field "${place.name}". The other fields are ignored.`;
}

export function summaryRequest(transcript: Transcript): ModelRequest {
  const { state, items } = transcript;
  const place = placeSummary(transcript);
  const note = { type: 'note', text: instructions(place) } as const;
  const whole = stepRequest({ state: { ...state, inbox: [] }, items: [...items, note] });
  if (place.type !== 'text') return whole;
  const { output_config, ...request } = whole;
  return {
    ...request,
    ...(output_config?.effort && { output_config: { effort: output_config.effort } }),
    ...(request.tools && state.setbacks > 0 && { tool_choice: { type: 'none' } }),
  };
}

/** Empty if the reply holds none. */
export function readSummary({ content, stop }: Pick<Reply, 'content' | 'stop'>, transcript: Transcript): string {
  const place = placeSummary(transcript);
  const call = toolUses(content).find(({ name }) => name === SUMMARY_TOOL.name);
  const text = stop === 'answer' ? joinText(content) : '';
  const answer = place.type === 'text' ? undefined : (call?.input ?? parseJson(text));
  const summary: unknown = answer ? Reflect.get(Object(answer), place.type === 'field' ? place.name : 'summary') : text;
  return typeof summary === 'string' ? summary.trim() : '';
}
