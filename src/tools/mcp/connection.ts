import {
  type Client,
  InsufficientScopeError,
  type Progress,
  ProtocolError,
  SdkError,
  SdkErrorCode,
  SdkHttpError,
  type Tool,
  type Transport,
} from '@modelcontextprotocol/client';
import { msToNumber } from '@temporalio/common/time';
import pTimeout from 'p-timeout';
import { z } from 'zod';
import { RetryableError, ToolError, UnknownOutcomeError } from '../../agent/errors.js';
import type { ToolContext } from '../../agent/tool.js';
import { MAX_TIMER_MS } from '../../common/deadline.js';
import { errorMessage } from '../../common/errors.js';
import { head, tail } from '../../common/text.js';
import { connectClient } from './client.js';
import { HttpTransport, NO_RESPONSE } from './http-transport.js';
import { NotSentError } from './not-sent.js';
import { isHttp, type McpServerOptions } from './options.js';
import { StdioTransport } from './stdio-transport.js';

const MOST_PAGES = 1000;
const STDERR_CHARACTERS = 1000;

const anyPage = z.object({ tools: z.array(z.unknown()), nextCursor: z.string().nullish() });

interface Session {
  transport: Transport;
  client: Promise<Client>;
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

  async callTool(
    { name, inputSchema }: { name: string; inputSchema?: unknown },
    input: Record<string, unknown>,
    idempotent: boolean,
    context: ToolContext,
  ) {
    const { signal } = context;
    // A server may take a call in several requests. The client reports progress between them.
    let hasBegun = false;
    const onprogress = (at: Progress) => {
      hasBegun = true;
      context.progress(describe(at));
    };
    // The schema names the arguments that go in headers too.
    const options = { signal, timeout: MAX_TIMER_MS, onprogress, toolDefinition: { name, inputSchema } as Tool };
    await this.#awaitStart();
    try {
      return await this.#use((client) => client.callTool({ name, arguments: input }, options), signal);
    } catch (error) {
      signal.throwIfAborted();
      if (error instanceof RetryableError) throw error;
      if (asksForInput(error))
        throw new ToolError('The server asks for input during the call, which longhaul cannot give.');
      if (isAnswer(error)) throw new ToolError(errorMessage(error));
      if (!hasBegun && neverStarted(error)) throw new RetryableError(this.#explain('did not take the call', error));
      throw new (idempotent ? Error : UnknownOutcomeError)(this.#explain('was lost during the call', error));
    }
  }

  async close(): Promise<void> {
    this.#current = undefined;
    await Promise.all([...this.#open].map((session) => session.transport.close()));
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
      return await request(await session.client);
    } catch (error) {
      if (!isAnswer(error) && !signal?.aborted) this.#stopUsing(session);
      throw error;
    } finally {
      // A session that was replaced stays open for the calls that are still running in it.
      if (--session.requests === 0 && session !== this.#current) await session.transport.close();
    }
  }

  #connect(): Session {
    const { options } = this;
    this.#stderr = '';
    const transport: Transport = isHttp(options)
      ? new HttpTransport(options)
      : new StdioTransport(options, (text) => this.#log(text));
    transport.onclose = () => {
      this.#stopUsing(session);
      this.#open.delete(session);
    };
    const client = connectClient(transport).catch(async (error: unknown) => {
      this.#stopUsing(session);
      // A write to a server that has exited can fail before its last output has been read.
      if (findCause(error) instanceof NotSentError) await transport.close().catch(() => {});
      const where = isHttp(options) ? `at ${new URL(options.url).origin}` : `by running "${options.command}"`;
      throw new RetryableError(this.#explain(`cannot be reached ${where}`, error));
    });
    const session: Session = { transport, client, requests: 0 };
    this.#open.add(session);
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

const asksForInput = (error: unknown) =>
  error instanceof SdkError && error.code === SdkErrorCode.CapabilityNotSupported;

const isAnswer = (error: unknown) =>
  asksForInput(error) || (error instanceof ProtocolError && error.code !== NO_RESPONSE);

const findCause = (error: unknown) => (error as { cause?: unknown } | undefined)?.cause ?? error;

/** A 5xx may come from a proxy that gave up on a call which is still running, so only a 4xx proves it never ran. */
function neverStarted(error: unknown): boolean {
  if (error instanceof SdkHttpError) return error.status < 500 && ![408, 499].includes(error.status);
  return (
    error instanceof NotSentError || error instanceof InsufficientScopeError || errorMessage(error) === 'Not connected'
  );
}
