import { SingleBar } from 'cli-progress';

const QUIET_MS = 500;

/** Passes the items on, and shows how many have gone by once that takes a while. */
export async function* withProgressBar<T>(items: AsyncIterable<T>, total: number, what: string): AsyncGenerator<T> {
  const bar = new SingleBar({
    format: `${what} [{bar}] {value} of {total}`,
    noTTYOutput: true,
    notTTYSchedule: 3000,
    clearOnComplete: true,
  });
  let done = 0;
  const timer = setTimeout(() => bar.start(total, done), QUIET_MS);
  try {
    for await (const item of items) {
      yield item;
      bar.update(++done);
    }
  } finally {
    clearTimeout(timer);
    bar.stop();
  }
}
