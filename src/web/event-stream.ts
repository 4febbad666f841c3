import { isNamed } from '../agent/errors.js';
import type { RunSummary } from '../client/index.js';
import { Deadline } from '../common/deadline.js';
import { HttpError, toHttpError } from './errors.js';
import type { Followers } from './followers.js';
import { Place } from './place.js';
import { eventStream } from './streams.js';

/** A run's events as server-sent events, from a step or from where an earlier stream has stopped. */
export async function streamEvents(
  followers: Followers,
  { id, endedAt }: RunSummary,
  { fromStep, lastId }: { fromStep?: number; lastId?: string },
): Promise<Response> {
  const findPlace = () => (lastId ? Place.parse(lastId) : new Place(fromStep || 1));
  const [place, trial] = [findPlace(), findPlace()];
  if (!place || !trial) throw new HttpError(400, 'InvalidInput', "Last-Event-ID is not the id of a run's event.");
  // An EventSource connects again after every stream, until it gets this status.
  if (lastId && endedAt) {
    using deadline = new Deadline(60_000);
    if (await isEmpty(followers.followFrom(id, trial, deadline.signal))) return new Response(null, { status: 204 });
  }

  return eventStream(async function* (signal) {
    // Some servers hold the headers back until there is a body.
    yield ':\n\n';
    try {
      for await (const event of followers.followFrom(id, place, signal))
        yield `id: ${place.id}\ndata: ${JSON.stringify(event)}\n\n`;
    } catch (error) {
      // The stream only ends, so that the next attempt learns the cause from its status.
      if (!signal.aborted && !isNamed(error, 'AbortError')) toHttpError(error);
    }
  });
}

async function isEmpty(events: AsyncIterable<unknown>): Promise<boolean> {
  for await (const _ of events) return false;
  return true;
}
