// An MCP server written by hand, so that it can do what the official library would not let it.
// It speaks over stdio, or over HTTP on the loopback port in PORT.
// With the argument `stateless` it has only revision 2026-07-28. Otherwise it exits at a request before the handshake.
import { createServer } from 'node:http';
import { createInterface } from 'node:readline';
import { json } from 'node:stream/consumers';

const isStateless = process.argv.includes('stateless');
const REVISION = '2026-07-28';
const tool = (name, more) => ({ name, description: name, inputSchema: { type: 'object' }, ...more });
const readOnly = { annotations: { readOnlyHint: true } };
const pages = [
  [tool('a.b'), tool('a/b'), tool('a_b'), tool('files.read'), tool('x'.repeat(80)), tool('جستجو'), tool('a_b')],
  [tool('scalar', { inputSchema: { type: 'string' } }), { description: 'nameless' }, { name: 'bare' }],
  [tool('filter', { inputSchema: { properties: { 'ids[]': { type: 'array' } }, required: ['ids[]'] } })],
  [tool('give', { outputSchema: { type: 'object', required: ['never'] } }), tool('state', readOnly), tool('refuse')],
  [tool('hang'), tool('crash'), tool('crash_reading', readOnly), tool('drop'), tool('gateway')],
  [tool('route', { inputSchema: { properties: { region: { type: 'string', 'x-mcp-header': 'Region' } } } })],
];
const state = { pid: process.pid, lists: 0, cancelled: 0, refusals: 0, calls: [] };
const said = (value) => ({ content: [{ type: 'text', text: JSON.stringify(value) }] });

function handle({ id, method, params }, send) {
  const answer = (result) => send({ id, result: isStateless ? { resultType: 'complete', ...result } : result });
  if (isStateless && id !== undefined && params?._meta?.['io.modelcontextprotocol/protocolVersion'] !== REVISION) {
    state.refusals++;
    return send({ id, error: { code: -32601, message: 'Method not found' } });
  }
  if (method === 'server/discover') {
    if (!isStateless) process.exit(1);
    answer({ supportedVersions: [REVISION], capabilities: { tools: {} }, ttlMs: 0, cacheScope: 'private' });
  }
  if (method === 'notifications/cancelled') state.cancelled++;
  if (method === 'initialize') {
    const serverInfo = { name: 'awkward', version: '1' };
    answer({ protocolVersion: params.protocolVersion, capabilities: { tools: {} }, serverInfo });
  }
  if (method === 'tools/list') {
    const page = Number(params?.cursor ?? 0);
    if (page === 0) state.lists++;
    answer({ tools: pages[page], nextCursor: pages[page + 1] && `${page + 1}` });
  }
  if (method !== 'tools/call') return;
  const { name, arguments: input, _meta } = params;
  state.calls.push(name);
  if (name.startsWith('crash')) process.exit(1);
  else if (name === 'give') answer(input);
  else if (name === 'state') answer(said(state));
  else if (name === 'refuse') send({ id, error: { code: -32602, message: 'Not like that' } });
  else if (name !== 'hang') answer(said({ name, input }));
  else send({ method: 'notifications/progress', params: { ..._meta, progress: 1, message: 'hanging' } });
}

const encode = (message) => JSON.stringify({ jsonrpc: '2.0', ...message });

async function serve(request, response) {
  const session = `${process.pid}`;
  if (request.headers.authorization !== 'Bearer good') return response.writeHead(401).end('Who are you?');
  if (request.method !== 'POST') return response.writeHead(405).end();
  const message = await json(request);
  if ((request.headers['mcp-session-id'] ?? session) !== session) return response.writeHead(404).end();
  if (isStateless && request.headers['mcp-method'] !== message.method) return response.writeHead(400).end();
  if (message.params?.requestState) return response.writeHead(429).end();
  if (message.params?.name === 'route') message.params.arguments.header = request.headers['mcp-param-region'];
  if (isStateless) response.on('close', () => response.writableEnded || state.cancelled++);
  if (message.params?.name === 'gateway') return response.writeHead(504).end();
  response.writeHead('id' in message ? 200 : 202, {
    'content-type': 'text/event-stream',
    ...(!isStateless && { 'mcp-session-id': session }),
  });
  response.flushHeaders();
  if (message.params?.name === 'drop') return response.end();
  handle(message, (reply) => response['id' in reply ? 'end' : 'write'](`data: ${encode(reply)}\n\n`));
  if (!('id' in message)) response.end();
}

if (process.env.PORT) {
  createServer((request, response) => void serve(request, response)).listen(process.env.PORT, '127.0.0.1', () =>
    console.error('listening'),
  );
} else {
  console.log('A banner where only JSON belongs');
  createInterface(process.stdin).on('line', (line) => handle(JSON.parse(line), (reply) => console.log(encode(reply))));
}
