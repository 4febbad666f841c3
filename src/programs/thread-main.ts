// Runs on a thread of its own, so that a program that spins holds up nothing else in the worker.
import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { parentPort } from 'node:worker_threads';
import { LRUCache } from 'lru-cache';
import { LIMITS } from './limits.js';
import { Program } from './program.js';
import type { TurnRequest, TurnResponse } from './turn.js';

// Node's own types lack it.
declare const WebAssembly: { compile(bytes: Uint8Array): Promise<object> };

const wasm = await WebAssembly.compile(
  await readFile(createRequire(import.meta.url).resolve('quickjs-wasi/quickjs.wasm')),
);

/** Without these, each step would run its program again from the start. */
const waiting = new LRUCache<string, Program>({
  max: 200,
  maxSize: 3 * LIMITS.memoryBytes,
  sizeCalculation: ({ memoryBytes }) => memoryBytes,
});

async function answer({ from, to, turn }: TurnRequest): Promise<TurnResponse> {
  const program = typeof from === 'string' ? waiting.get(from) : await Program.create(wasm, from);
  if (typeof from === 'string') waiting.delete(from);
  const end = program?.take(turn);
  if (end?.type === 'calls') waiting.set(to, program);
  return { end };
}

parentPort?.on('message', (request: TurnRequest) => void answer(request).then((end) => parentPort?.postMessage(end)));
