// The mock model's process. It finds its place in a request by two marks, and never parses the transcript.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { answerTo, narrate, pageMark } from './job.js';
import { RateLimit } from './rate-limit.js';
import { sendJson, sendStream, sendWhole } from './reply.js';
import { MODEL, TOOL } from './request.js';
import { serve } from './rpc.js';

const LIMITS = { type: 'model', id: MODEL, max_input_tokens: 1_000_000, max_tokens: 64_000 };

const requestsByJob = new Map();
const heldByJob = new Map();
let rateLimit;

function respond(body, response) {
  if (rateLimit && !rateLimit.admit(response)) return;
  const [id, steps, holdAt, replyMs] = markAt(body, body.indexOf('[job '));
  const page = Number(markAt(body, body.lastIndexOf('[page '))[0] ?? 0);
  const isSummary = body.subarray(-2000).includes('<summary_request>');
  if (!requestsByJob.has(id)) requestsByJob.set(id, []);
  const deltasAt = [];
  requestsByJob.get(id).push({ page, isSummary, bytes: body.length, at: Date.now(), deltasAt });

  const last = isSummary ? text(`I have read up to ${pageMark(page)}.`) : nextBlock(id, page, Number(steps));
  const reply = { narration: narrate(Number(replyMs)), last, requestBytes: body.length };
  const send = () =>
    void (isStreamed(body) ? sendStream(response, reply, () => deltasAt.push(Date.now())) : sendWhole(response, reply));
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
  setLimit: (options) => void (rateLimit = options && new RateLimit(options)),
  readTally: () => rateLimit.tally,
});
