import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

export const delta = (fields) => ({ choices: [{ index: 0, delta: fields }] });
export const finish = (finish_reason) => ({ choices: [{ index: 0, delta: {}, finish_reason }] });
export const say = (content) => [delta({ content }), finish('stop')];
export const refuse =
  (status, error, headers = {}) =>
  (response) =>
    response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(JSON.stringify({ error }));
export const toStream = (chunks) => (response) =>
  response.writeHead(200, { 'content-type': 'text/event-stream' }).end(`${frames(chunks)}data: [DONE]\n\n`);
export const frames = (chunks) => chunks.map((chunk) => `data: ${JSON.stringify(chunk)}\n\n`).join('');

/** As Ollama does, this drops the oldest messages until the rest fits, and then halves a last one that is too long. */
export const ollama =
  (answer, { window = 4096, bytesPerToken = 4, system_fingerprint = 'fp_ollama' } = {}) =>
  (response, body) => {
    const count = (messages) => Math.ceil(JSON.stringify(messages).length / bytesPerToken);
    const read = [...body.messages];
    while (read.length > 1 && count(read) > window) read.shift();
    const usage = { prompt_tokens: count(read) > window ? window / 2 + 3 : count(read), completion_tokens: 5 };
    toStream([...answer(read, body), { choices: [], usage, system_fingerprint }])(response);
  };

/** Gives its `replies` in order, and the last ever after. Each is chunks, or a function that writes the response. */
export async function startChatServer() {
  const chat = { replies: [say('Hello')], requests: [], headers: [] };
  const server = createServer((request, response) => {
    void json(request).then((body) => {
      const reply = chat.replies[chat.requests.push(body) - 1] ?? chat.replies.at(-1);
      chat.headers.push({ ...request.headers, path: request.url });
      return typeof reply === 'function' ? reply(response, body) : toStream(reply)(response);
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return Object.assign(chat, {
    baseURL: `http://127.0.0.1:${server.address().port}/v1`,
    close: () => server.close().closeAllConnections(),
  });
}
