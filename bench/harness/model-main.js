// The mock model's process. It finds its place in a request by two marks, and never parses the transcript.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { answerTo, pageMark } from './job.js';
import { MODEL, TOOL } from './request.js';
import { serve } from './rpc.js';

const LIMITS = { type: 'model', id: MODEL, max_input_tokens: 1_000_000, max_tokens: 64_000 };
const BYTES_PER_TOKEN = 4;

const requestsByJob = new Map();
const heldByJob = new Map();

function respond(body, response) {
  const [id, steps, holdAt] = markAt(body, body.indexOf('[job '));
  const page = Number(markAt(body, body.lastIndexOf('[page '))[0] ?? 0);
  const isSummary = body.subarray(-2000).includes('<summary_request>');
  if (!requestsByJob.has(id)) requestsByJob.set(id, []);
  requestsByJob.get(id).push({ page, isSummary, bytes: body.length, at: Date.now() });

  const block = isSummary ? text(`I have read up to ${pageMark(page)}.`) : nextBlock(id, page, Number(steps));
  const send = () => (isStreamed(body) ? sendEvents : sendJson)(response, buildMessage(block, body.length));
  if (page === Number(holdAt) && !heldByJob.has(id)) heldByJob.set(id, send);
  else send();
}

/** The words of `[name word word]`, after the name. */
const markAt = (body, at) => (at < 0 ? [] : body.toString('latin1', at, body.indexOf(']', at)).split(' ').slice(1));

const isStreamed = (body) =>
  [body.subarray(-2000), body.subarray(0, 2000)].some((end) => end.includes('"stream":true'));

const text = (words) => ({ type: 'text', text: words });

function nextBlock(id, page, steps) {
  if (page >= steps) return text(answerTo(id));
  const callId = `toolu_${id}${String(page + 1).padStart(12, '0')}`;
  return { type: 'tool_use', id: callId, name: TOOL.name, input: { page: page + 1 } };
}

let messages = 0;
const buildMessage = (block, requestBytes) => ({
  type: 'message',
  id: `msg_${messages++}`,
  role: 'assistant',
  model: MODEL,
  content: [block],
  stop_reason: block.type === 'tool_use' ? 'tool_use' : 'end_turn',
  stop_sequence: null,
  usage: { input_tokens: Math.ceil(requestBytes / BYTES_PER_TOKEN), output_tokens: 20 },
});

function sendJson(response, value) {
  response.setHeader('content-type', 'application/json').end(JSON.stringify(value));
}

function sendEvents(response, { content: [block], stop_reason, ...message }) {
  const [empty, delta] =
    block.type === 'text'
      ? [{ text: '' }, { type: 'text_delta', text: block.text }]
      : [{ input: {} }, { type: 'input_json_delta', partial_json: JSON.stringify(block.input) }];
  const events = [
    { type: 'message_start', message: { ...message, content: [], stop_reason: null } },
    { type: 'content_block_start', index: 0, content_block: { ...block, ...empty } },
    { type: 'content_block_delta', index: 0, delta },
    { type: 'content_block_stop', index: 0 },
    { type: 'message_delta', delta: { stop_reason, stop_sequence: null }, usage: message.usage },
    { type: 'message_stop' },
  ];
  const encoded = events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`);
  response.setHeader('content-type', 'text/event-stream').end(encoded.join(''));
}

// A connection stays open while other contenders take their turns.
const server = createServer({ keepAliveTimeout: 600_000 }, (request, response) => {
  if (request.method === 'GET') return sendJson(response, LIMITS);
  const chunks = [];
  request.on('data', (chunk) => chunks.push(chunk)).on('end', () => respond(Buffer.concat(chunks), response));
});
await once(server.listen(0, '127.0.0.1'), 'listening');

serve({
  url: () => `http://127.0.0.1:${server.address().port}`,
  listRequests: (id) => requestsByJob.get(id) ?? [],
  findLatest: (id) => requestsByJob.get(id)?.at(-1),
  release: (id) => heldByJob.get(id)(),
});
