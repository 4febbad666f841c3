const KEEP_ALIVE_MS = 15_000;

/** Reads the next piece only when the receiver has room for it. The signal aborts once the receiver has left. */
export function toBody(
  produce: (signal: AbortSignal) => AsyncIterable<string | Buffer>,
  { keepAlive }: { keepAlive?: string } = {},
): ReadableStream<Uint8Array> {
  const left = new AbortController();
  const pieces = produce(left.signal)[Symbol.asyncIterator]();
  return new ReadableStream({
    async pull(body) {
      const fill = () => body.desiredSize && body.enqueue(Buffer.from(keepAlive ?? ''));
      const timer = keepAlive ? setInterval(fill, KEEP_ALIVE_MS).unref() : undefined;
      const { done, value } = await pieces.next().finally(() => clearInterval(timer));
      if (done) body.close();
      else body.enqueue(Buffer.from(value));
    },
    cancel() {
      left.abort();
      pieces.return?.().catch(() => {});
    },
  });
}

/** Proxies must pass each event on at once. */
export const eventStream = (produce: (signal: AbortSignal) => AsyncIterable<string>): Response =>
  new Response(toBody(produce, { keepAlive: ':\n\n' }), {
    headers: {
      'content-type': 'text/event-stream',
      'cache-control': 'no-store, no-transform',
      'x-accel-buffering': 'no',
    },
  });
