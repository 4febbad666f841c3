/** The routes that the AI SDK's `useChat` calls. */
import { type Context, Hono } from 'hono';
import { z } from 'zod';
import { describe, executionId } from '../../history/live.js';
import { readBody, readQuery } from '../body.js';
import type { Env } from '../caller.js';
import { HttpError, toHttpError } from '../errors.js';
import type { Services } from '../services.js';
import { eventStream } from '../streams.js';
import { Chat } from './chat.js';
import { listChats } from './list.js';
import { readMessages } from './messages.js';
import { toPrompt } from './prompt.js';
import { type Chunk, messageSchema, type Part, postSchema, toTurnId } from './protocol.js';
import { skim } from './skim.js';
import { isNewTo, streamReply } from './stream.js';
import { findTurn } from './turns.js';

const listQuery = z.object({
  limit: z.coerce.number().int().min(1).max(500).optional(),
  cursor: z.string().optional(),
});

export function chatRoutes(services: Services, maxMessageBytes: number): Hono<Env> {
  const { client } = services;
  const open = (c: Context<Env>, id = c.req.param('id') ?? '') => Chat.open(services, c.var.caller, id);
  const mustExist = async (chat: Chat) => {
    if (!(await client.exists(chat.id))) throw new HttpError(404, 'NotFound', 'There is no such chat.');
  };
  return new Hono<Env>()
    .get('/', async (c) => c.json(await listChats(services, c.var.caller, readQuery(c, listQuery))))
    .post('/', async (c) => {
      const read = () => skim(c.req.raw.body, maxMessageBytes);
      const { id, messages, trigger, messageId } = await readBody(c, postSchema, read);
      const chat = await open(c, id);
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
      return respond(chat, turn.id, { shown: message.parts });
    })
    .get('/:id', async (c) => {
      const chat = await open(c);
      const found = await describe(client.temporal, chat.id);
      if (!found) return Response.json({ messages: [] });
      // With this a page that waits for somebody else can poll, and no history is read.
      const etag = `"${executionId(found)}.${Number(found.workflowExecutionInfo?.historyLength)}"`;
      if (c.req.header('if-none-match')?.includes(etag)) return c.body(null, 304, { etag });
      return Response.json({ messages: await readMessages(chat) }, { headers: { etag } });
    })
    .get('/:id/stream', async (c) => {
      const chat = await open(c);
      const status = (await client.find(chat.id))?.status ?? '';
      const turn = ['running', 'waiting', 'failed'].includes(status) && (await findTurn(chat.reader));
      return turn ? respond(chat, turn.id, { andLater: true }) : c.body(null, 204);
    })
    .post('/:id/cancel', async (c) => {
      const chat = await open(c);
      await mustExist(chat);
      return c.json({ status: await chat.run.cancel() });
    });
}

/** Streams a turn's reply, without the parts that the page has. The run goes on if the browser leaves. */
function respond(chat: Chat, turn: string, { shown, andLater }: { shown?: Part[]; andLater?: boolean } = {}): Response {
  const isNew = shown ? isNewTo(shown) : () => true;
  const toLine = (chunk: Chunk) => `data: ${JSON.stringify(chunk)}\n\n`;
  const response = eventStream(async function* (signal) {
    try {
      for await (const chunk of streamReply(chat, turn, { signal, andLater })) if (isNew(chunk)) yield toLine(chunk);
    } catch (error) {
      if (!signal.aborted) yield toLine({ type: 'error', errorText: toHttpError(error).message });
    }
    yield 'data: [DONE]\n\n';
  });
  response.headers.set('x-vercel-ai-ui-message-stream', 'v1');
  return response;
}
