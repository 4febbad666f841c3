import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { once } from 'node:events';
import { type JSONRPCMessage, ReadBuffer, serializeMessage, type Transport } from '@modelcontextprotocol/client';
import { getDefaultEnvironment } from '@modelcontextprotocol/client/stdio';
import pTimeout from 'p-timeout';
import { errorMessage } from '../../common/errors.js';
import { type ProcessGroup, watchProcessGroup } from '../support/process-group.js';
import { NotSentError } from './not-sent.js';
import type { StdioServer } from './options.js';

const LARGEST_MESSAGE_BYTES = 128 * 2 ** 20;
const GRACE_MS = 2000;

/** The MCP client's own transport ends only the process that it started, which for `npx` is not the server. */
export class StdioTransport implements Transport {
  onmessage: Transport['onmessage'];
  onclose: Transport['onclose'];
  #child?: ChildProcessWithoutNullStreams;
  #group?: ProcessGroup;
  readonly #received = new ReadBuffer({ maxBufferSize: LARGEST_MESSAGE_BYTES });

  constructor(
    private readonly server: StdioServer,
    private readonly onStderr: (text: string) => void,
  ) {}

  /** A second client may take over from one whose handshake was refused. */
  async start(): Promise<void> {
    if (this.#child) return;
    const { command, args = [], env = {}, cwd } = this.server;
    const given = Object.fromEntries(Object.entries(env).filter(([, value]) => value !== undefined));
    const child = spawn(command, args, { cwd, env: { ...getDefaultEnvironment(), ...given }, detached: true });
    await once(child, 'spawn');
    this.#child = child;
    this.#group = watchProcessGroup(child);
    this.#group.ended.catch((error: unknown) => this.onStderr(errorMessage(error))).finally(() => this.onclose?.());
    // `send` reports a failed write.
    child.stdin.on('error', () => {});
    child.stdout.on('data', (chunk: Buffer) => this.#receive(chunk));
    child.stderr.setEncoding('utf8').on('data', this.onStderr);
  }

  async send(message: JSONRPCMessage): Promise<void> {
    const stdin = this.#child?.stdin;
    if (!stdin) throw new NotSentError('it has not started');
    const error = await new Promise((written) => stdin.write(serializeMessage(message), written));
    if (error) throw new NotSentError('it has stopped reading');
  }

  /** The protocol asks a server to exit when its input ends, so it gets a moment to do that before it is killed. */
  async close(): Promise<void> {
    if (!this.#group) return this.onclose?.();
    this.#child?.stdin.end();
    await pTimeout(this.#group.ended, { milliseconds: GRACE_MS, message: false });
    this.#group.stop();
    await this.#group.ended;
  }

  #receive(chunk: Buffer): void {
    try {
      this.#received.append(chunk);
    } catch {
      this.onStderr(`A message was over the limit of ${LARGEST_MESSAGE_BYTES} bytes.\n`);
      return this.#group?.stop();
    }
    for (;;) {
      try {
        const message = this.#received.readMessage();
        if (!message) return;
        this.onmessage?.(message);
      } catch {
        // Servers print their logs among their messages.
      }
    }
  }
}
