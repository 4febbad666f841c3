// How the mock model sends a reply: as a stream or whole, and at once or over some time.
import { setTimeout as sleep } from 'node:timers/promises';
import { DELTA_MS } from './job.js';
import { MODEL } from './request.js';

const BYTES_PER_TOKEN = 4;

export function sendJson(response, value) {
  response.setHeader('content-type', 'application/json').end(JSON.stringify(value));
}

/** A reply is the deltas of its `narration`, and then its `last` block. This sends it when its stream would end. */
export async function sendWhole(response, reply) {
  if (reply.narration.length > 0) await sleep(reply.narration.length * DELTA_MS);
  sendJson(response, buildMessage(reply));
}

/** Calls `onDelta` as each delta of the narration leaves. */
export async function sendStream(response, reply, onDelta) {
  const { narration, last } = reply;
  const { content, stop_reason, ...message } = buildMessage(reply);
  let unsent = '';
  const add = (type, fields) => (unsent += `event: ${type}\ndata: ${JSON.stringify({ type, ...fields })}\n\n`);
  const addText = (text) => add('content_block_delta', { index: 0, delta: { type: 'text_delta', text } });

  response.setHeader('content-type', 'text/event-stream');
  add('message_start', { message: { ...message, content: [], stop_reason: null } });
  if (content[0].type === 'text') {
    add('content_block_start', { index: 0, content_block: { type: 'text', text: '' } });
    const began = performance.now();
    for (const [n, text] of narration.entries()) {
      addText(text);
      response.write(unsent);
      unsent = '';
      onDelta();
      // Each pause is counted from the start, so that a busy machine does not make the reply longer.
      await sleep(Math.max(0, began + (n + 1) * DELTA_MS - performance.now()));
      if (response.destroyed) return;
    }
    if (last.type === 'text') addText(last.text);
    add('content_block_stop', { index: 0 });
  }
  if (last.type === 'tool_use') {
    const index = content.length - 1;
    const delta = { type: 'input_json_delta', partial_json: JSON.stringify(last.input) };
    add('content_block_start', { index, content_block: { ...last, input: {} } });
    add('content_block_delta', { index, delta });
    add('content_block_stop', { index });
  }
  add('message_delta', { delta: { stop_reason, stop_sequence: null }, usage: message.usage });
  add('message_stop');
  response.end(unsent);
}

let messages = 0;

export function buildMessage({ narration, last, requestBytes }) {
  const text = narration.join('') + (last.text ?? '');
  const calls = last.type === 'tool_use' ? [last] : [];
  return {
    type: 'message',
    id: `msg_${messages++}`,
    role: 'assistant',
    model: MODEL,
    content: text ? [{ type: 'text', text }, ...calls] : calls,
    stop_reason: calls.length > 0 ? 'tool_use' : 'end_turn',
    stop_sequence: null,
    usage: { input_tokens: Math.ceil(requestBytes / BYTES_PER_TOKEN), output_tokens: 20 + 6 * narration.length },
  };
}
