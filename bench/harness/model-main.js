// The mock model's process. It finds its place in a request by two marks, and never parses the transcript.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { serveBatches } from '../../dist/testing/message-batches.js';
import { answerTo, narrate, pageMark } from './job.js';
import { RateLimit } from './rate-limit.js';
import { buildMessage, sendJson, sendStream, sendWhole } from './reply.js';
import { MODEL, TOOL } from './request.js';
import { serve } from './rpc.js';

const LIMITS = { type: 'model', id: MODEL, max_input_tokens: 1_000_000, max_tokens: 64_000 };

const requestsByJob = new Map();
const heldByJob = new Map();
let rateLimit;

/** Notes a request, and gives its reply. */
function accept(body, isBatched) {
  const [id, steps, holdAt, replyMs] = markAt(body, body.indexOf('[job '));
  const page = Number(markAt(body, body.lastIndexOf('[page '))[0] ?? 0);
  const isSummary = body.subarray(-2000).includes('<summary_request>');
  if (!requestsByJob.has(id)) requestsByJob.set(id, []);
  const deltasAt = [];
  requestsByJob.get(id).push({ page, isSummary, isBatched, bytes: body.length, at: Date.now(), deltasAt });

  const last = isSummary ? text(`I have read up to ${pageMark(page)}.`) : nextBlock(id, page, Number(steps));
  const reply = { narration: narrate(Number(replyMs)), last, requestBytes: body.length };
  return { id, reply, deltasAt, isHeld: page === Number(holdAt) && !heldByJob.has(id) };
}

/** A message batch ends as soon as it is made. */
const serveBatch = serveBatches({ batches: [], batchMs: 0 }, async (request) => {
  const message = buildMessage(accept(Buffer.from(JSON.stringify(request)), true).reply);
  return { message: { ...message, usage: { ...message.usage, service_tier: 'batch' } } };
});

function respond({ method, url }, body, response) {
  const [path] = url.split('?');
  if (path.startsWith('/v1/messages/batches')) return void serveBatch(method, path, body.toString(), response);
  if (method === 'GET') return sendJson(response, LIMITS);
  if (rateLimit && !rateLimit.admit(response)) return;
  const { id, reply, deltasAt, isHeld } = accept(body, false);
  const send = () =>
    void (isStreamed(body) ? sendStream(response, reply, () => deltasAt.push(Date.now())) : sendWhole(response, reply));
  if (isHeld) heldByJob.set(id, send);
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

// A connection stays open while other contenders take their turns.
const server = createServer({ keepAliveTimeout: 600_000 }, (request, response) => {
  const chunks = [];
  request.on('data', (chunk) => chunks.push(chunk)).on('end', () => respond(request, Buffer.concat(chunks), response));
});
await once(server.listen(0, '127.0.0.1'), 'listening');

serve({
  url: () => `http://127.0.0.1:${server.address().port}`,
  listRequests: (id) => requestsByJob.get(id) ?? [],
  findLatest: (id) => requestsByJob.get(id)?.at(-1),
  release: (id) => heldByJob.get(id)(),
  setLimit: (options) => void (rateLimit = options && new RateLimit(options)),
  readTally: () => rateLimit.tally,
});
