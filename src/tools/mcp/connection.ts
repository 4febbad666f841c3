import { createRequire } from 'node:module';
import {
  Client,
  InsufficientScopeError,
  type Progress,
  ProtocolError,
  SdkHttpError,
} from '@modelcontextprotocol/client';
import { msToNumber } from '@temporalio/common/time';
import pTimeout from 'p-timeout';
import { z } from 'zod';
import { RetryableError, ToolError, UnknownOutcomeError } from '../../agent/errors.js';
import type { ToolContext } from '../../agent/tool.js';
import { MAX_TIMER_MS } from '../../common/deadline.js';
import { errorMessage } from '../../common/errors.js';
import { head, tail } from '../../common/text.js';
import { HttpTransport, NO_RESPONSE } from './http-transport.js';
import { NotSentError } from './not-sent.js';
import { isHttp, type McpServerOptions } from './options.js';
import { StdioTransport } from './stdio-transport.js';

const { version } = createRequire(import.meta.url)('../../../package.json') as { version: string };

const MOST_PAGES = 1000;
const STDERR_CHARACTERS = 1000;

// These are loose, since the client's own schemas refuse a whole list for one odd tool, and any odd result.
const anyPage = z.object({ tools: z.array(z.unknown()), nextCursor: z.string().nullish() });
const anyResult = z.looseObject({});

interface Session {
  client: Client;
  ready: Promise<void>;
  requests: number;
}

/** One server. A session opens when it is first needed, is kept, and is replaced once it breaks. */
export class Connection {
  #current?: Session;
  #open = new Set<Session>();
  #stderr = '';

  constructor(private readonly options: McpServerOptions) {}

  async listTools(): Promise<unknown[]> {
    const wasOpen = this.#current !== undefined;
    try {
      return await this.#use(allTools);
    } catch (error) {
      // A session that the server has forgotten shows only when it is used.
      if (wasOpen && error instanceof SdkHttpError) return this.listTools();
      throw error instanceof RetryableError
        ? error
        : new RetryableError(this.#explain('did not list its tools', error));
    }
  }

  async callTool(params: { name: string; arguments: object }, idempotent: boolean, context: ToolContext) {
    const { signal } = context;
    const options = { signal, timeout: MAX_TIMER_MS, onprogress: (at: Progress) => context.progress(describe(at)) };
    await this.#awaitStart();
    try {
      return await this.#use((client) => client.request({ method: 'tools/call', params }, anyResult, options), signal);
    } catch (error) {
      signal.throwIfAborted();
      if (error instanceof RetryableError) throw error;
      if (isAnswer(error)) throw new ToolError(error.message);
      if (neverStarted(error)) throw new RetryableError(this.#explain('did not take the call', error));
      throw new (idempotent ? Error : UnknownOutcomeError)(this.#explain('was lost during the call', error));
    }
  }

  async close(): Promise<void> {
    this.#current = undefined;
    await Promise.all([...this.#open].map((session) => session.client.close()));
  }

  /** Gives up just before the tool's timeout, which would count a call that was never sent as interrupted. */
  async #awaitStart(): Promise<void> {
    const { name, timeout } = this.options;
    if (timeout === undefined) return;
    const message = new RetryableError(`The MCP server "${name}" did not start within the tool's timeout.`);
    const started = this.#use(async () => {});
    await pTimeout(started, { milliseconds: msToNumber(timeout) * 0.9, message });
  }

  async #use<Result>(request: (client: Client) => Promise<Result>, signal?: AbortSignal): Promise<Result> {
    const session = (this.#current ??= this.#connect());
    session.requests++;
    try {
      await session.ready;
      return await request(session.client);
    } catch (error) {
      if (!isAnswer(error) && !signal?.aborted) this.#stopUsing(session);
      throw error;
    } finally {
      // A session that was replaced stays open for the calls that are still running in it.
      if (--session.requests === 0 && session !== this.#current) await session.client.close();
    }
  }

  #connect(): Session {
    const { options } = this;
    this.#stderr = '';
    const client = new Client({ name: 'longhaul', version });
    const transport = isHttp(options)
      ? new HttpTransport(options)
      : new StdioTransport(options, (text) => this.#log(text));
    const ready = client.connect(transport).catch(async (error: unknown) => {
      // A write to a server that has exited can fail before its last output has been read.
      if (findCause(error) instanceof NotSentError) await transport.close().catch(() => {});
      const where = isHttp(options) ? `at ${new URL(options.url).origin}` : `by running "${options.command}"`;
      throw new RetryableError(this.#explain(`cannot be reached ${where}`, error));
    });
    const session = { client, ready, requests: 0 };
    this.#open.add(session);
    client.onclose = () => {
      this.#stopUsing(session);
      this.#open.delete(session);
    };
    return session;
  }

  #stopUsing(session: Session): void {
    if (this.#current === session) this.#current = undefined;
  }

  #log(text: string): void {
    process.stderr.write(text);
    this.#stderr = tail(this.#stderr + text, STDERR_CHARACTERS);
  }

  #explain(what: string, error: unknown): string {
    const status = error instanceof SdkHttpError ? `HTTP ${error.status}: ` : '';
    const output = this.#stderr.trim() && `\nIts last output: ${this.#stderr.trim()}`;
    const reason = head(errorMessage(findCause(error)), STDERR_CHARACTERS);
    return `The MCP server "${this.options.name}" ${what}: ${status}${reason}${output}`;
  }
}

async function allTools(client: Client): Promise<unknown[]> {
  if (!client.getServerCapabilities()?.tools) return [];
  const tools: unknown[] = [];
  let cursor: string | null | undefined;
  for (let pages = 0; pages < MOST_PAGES; pages++) {
    const page = await client.request({ method: 'tools/list', params: cursor ? { cursor } : {} }, anyPage);
    tools.push(...page.tools);
    cursor = page.nextCursor;
    if (!cursor) return tools;
  }
  throw new Error(`the list goes on past ${MOST_PAGES} pages`);
}

const describe = ({ progress, total, message }: Progress) =>
  message ?? (total ? `${progress} of ${total}` : `${progress}`);

const isAnswer = (error: unknown): error is ProtocolError =>
  error instanceof ProtocolError && error.code !== NO_RESPONSE;

const findCause = (error: unknown) => (error as { cause?: unknown } | undefined)?.cause ?? error;

/** A 5xx may come from a proxy that gave up on a call which is still running, so only a 4xx proves it never ran. */
function neverStarted(error: unknown): boolean {
  if (error instanceof SdkHttpError) return error.status < 500 && ![408, 499].includes(error.status);
  return (
    error instanceof NotSentError || error instanceof InsufficientScopeError || errorMessage(error) === 'Not connected'
  );
}
