import { Client } from '@modelcontextprotocol/client';
import { TasksClientExtension } from '@modelcontextprotocol/client/ext/tasks';

export const APPROVE = { action: 'accept', content: { approve: true } };

export const wordsOf = ({ content }) => content.map(({ text }) => text).join('\n');
export const idOf = (result) => /\brun-[0-9a-f]+/.exec(wordsOf(result))[0];

/** The protocol's own client. `respond` is its user, and without one it shows no forms. */
export async function connectMcp(transport, { era = 'modern', hasTasks = false, respond } = {}) {
  const tasks = hasTasks ? new TasksClientExtension() : undefined;
  const client = new Client(
    { name: 'test', version: '1' },
    {
      versionNegotiation: { mode: era === 'modern' ? { pin: '2026-07-28' } : 'legacy' },
      capabilities: respond ? { elicitation: { form: {} } } : {},
      extensions: tasks ? [tasks] : [],
    },
  );
  const forms = [];
  if (respond) client.setRequestHandler('elicitation/create', ({ params }) => (forms.push(params), respond(params)));
  await client.connect(transport);
  return {
    client,
    tasks,
    forms,
    call: (name, input = { prompt: 'Go' }) => client.callTool({ name, arguments: input }),
    startTask: async (name) => (await tasks.callTool({ name, arguments: { prompt: 'Go' } })).task,
    names: async () => (await client.listTools()).tools.map(({ name }) => name),
  };
}
