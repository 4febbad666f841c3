/** The routes that the AI SDK's `useChat` calls. */
import { type Context, Hono } from 'hono';
import { z } from 'zod';
import { type Env, readBody } from '../caller.js';
import { HttpError, toHttpError } from '../errors.js';
import type { Services } from '../services.js';
import { eventStream } from '../streams.js';
import { Chat } from './chat.js';
import { readMessages } from './messages.js';
import { toPrompt } from './prompt.js';
import { type Chunk, messageSchema, type Part, postSchema, toTurnId } from './protocol.js';
import { isNewTo, streamReply } from './stream.js';
import { findTurn } from './turns.js';

export function chatRoutes(services: Services): Hono<Env> {
  const open = (c: Context<Env>, id = c.req.param('id') ?? '') => new Chat(services, c.var.caller, id);
  const mustExist = async (chat: Chat) => {
    if (!(await services.client.exists(chat.id))) throw new HttpError(404, 'NotFound', 'There is no such chat.');
  };
  return new Hono<Env>()
    .post('/', async (c) => {
      const { id, messages, trigger, messageId } = await readBody(c, postSchema);
      const chat = open(c, id);
      const isRedo = trigger === 'regenerate-message';
      const named = !isRedo && messageId ? messages.findLast((each) => each.id === messageId) : undefined;
      const { data: message, error } = messageSchema.safeParse(named ?? messages.at(-1));
      if (error) throw new HttpError(400, 'InvalidInput', z.prettifyError(error));
      if (message.role === 'user') {
        const prompt = await toPrompt(message.parts);
        const turn =
          isRedo || named ? chat.redo(message.id, prompt, { isEdit: !isRedo }) : chat.send(message.id, prompt);
        return respond(chat, await turn);
      }
      await mustExist(chat);
      const turn = await findTurn(chat.reader, toTurnId(message.id));
      if (!turn) throw new HttpError(400, 'InvalidInput', 'The last message is no reply of this chat. Send a new one.');
      await chat.decide(message.parts);
      return respond(chat, turn.id, message.parts);
    })
    .get('/:id', async (c) => {
      const chat = open(c);
      return Response.json({ messages: (await services.client.exists(chat.id)) ? await readMessages(chat) : [] });
    })
    .get('/:id/stream', async (c) => {
      const chat = open(c);
      const status = (await services.client.find(chat.id))?.status;
      const turn = (status === 'running' || status === 'waiting') && (await findTurn(chat.reader));
      return turn ? respond(chat, turn.id) : c.body(null, 204);
    })
    .post('/:id/cancel', async (c) => {
      const chat = open(c);
      await mustExist(chat);
      return c.json({ status: await chat.run.cancel() });
    });
}

/** Streams a turn's reply, without the parts that the page has. The run goes on if the browser leaves. */
function respond(chat: Chat, turn: string, shown?: Part[]): Response {
  const isNew = shown ? isNewTo(shown) : () => true;
  const toLine = (chunk: Chunk) => `data: ${JSON.stringify(chunk)}\n\n`;
  const response = eventStream(async function* (signal) {
    try {
      for await (const chunk of streamReply(chat, turn, signal)) if (isNew(chunk)) yield toLine(chunk);
    } catch (error) {
      if (!signal.aborted) yield toLine({ type: 'error', errorText: toHttpError(error).message });
    }
    yield 'data: [DONE]\n\n';
  });
  response.headers.set('x-vercel-ai-ui-message-stream', 'v1');
  return response;
}
