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
export const frames = (chunks) => chunks.map((chunk) => `data: ${JSON.stringify(chunk)}\n\n`).join('');

/** Gives its `replies` in order, and the last ever after. Each is chunks, or a function that writes the response. */
export async function startChatServer() {
  const chat = { replies: [say('Hello')], requests: [], headers: [] };
  const server = createServer((request, response) => {
    void json(request).then((body) => {
      const reply = chat.replies[chat.requests.push(body) - 1] ?? chat.replies.at(-1);
      chat.headers.push({ ...request.headers, path: request.url });
      if (typeof reply === 'function') return reply(response);
      return response.writeHead(200, { 'content-type': 'text/event-stream' }).end(`${frames(reply)}data: [DONE]\n\n`);
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return Object.assign(chat, {
    baseURL: `http://127.0.0.1:${server.address().port}/v1`,
    close: () => server.close().closeAllConnections(),
  });
}
