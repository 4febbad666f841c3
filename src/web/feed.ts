/** One reader of a run, and the followers that share it. */
import type { Round } from '../client/events.js';
import type { RunEvent, RunHandle } from '../client/index.js';
import type { View } from './redact.js';

/** A follower that is so many rounds behind is dropped. It joins again when it has read them. */
const MAX_BEHIND = 200;
/** A reader keeps all that it has read. After so many new events, a fresh one takes over from the latest step. */
const MAX_GROWTH = 5000;

export const isText = (event: RunEvent): event is Extract<RunEvent, { type: 'text' | 'thinking' }> =>
  event.type === 'text' || event.type === 'thinking';

/** A later event that is in no log replaces an earlier one with the same key. */
const toKey = (event: RunEvent): string => `${event.type} ${('callId' in event && event.callId) || ''}`;

/** The rounds that one follower has yet to read. The first holds all that had happened when it joined. */
class Queue {
  readonly rounds: Round[] = [];
  closed: { error?: unknown } | undefined;
  wake = () => {};
}

interface Host {
  view: View;
  /** Resolves when the feed may look at its run again. */
  awaitTurn: () => Promise<void>;
  isCrowded: () => boolean;
  onClose: () => void;
}

export class Feed {
  /** What a new reader would give now, without the text that was discarded and the news that is stale. */
  #logged: RunEvent[] = [];
  readonly #latest = new Map<string, RunEvent>();
  /** A follower joins only with a look that began after it came, so it is not told of a wait or an end that is over. */
  readonly #followers = new Map<Queue, 'came' | 'joining' | 'joined'>();
  readonly #stop = new AbortController();
  #lookAgain = () => {};

  constructor(
    run: RunHandle,
    readonly fromStep: number,
    private readonly host: Host,
  ) {
    // The first follower comes right after this.
    queueMicrotask(
      () =>
        void this.#read(run).then(
          () => this.close(),
          (error: unknown) => this.close(error),
        ),
    );
  }

  /** Ends when the feed closes or drops this follower, which may be before the run's end. */
  async *follow(signal: AbortSignal): AsyncGenerator<Round> {
    const queue = new Queue();
    const leave = () => this.#drop(queue);
    this.#followers.set(queue, 'came');
    this.#lookAgain();
    signal.addEventListener('abort', leave);
    try {
      while (!signal.aborted && (queue.rounds.length > 0 || !queue.closed)) {
        const round = queue.rounds.shift();
        if (round) yield round;
        else await new Promise<void>((resolve) => (queue.wake = resolve));
      }
      if (queue.closed?.error) throw queue.closed.error;
    } finally {
      signal.removeEventListener('abort', leave);
      leave();
    }
  }

  close(error?: unknown): void {
    if (this.#stop.signal.aborted) return;
    this.#stop.abort();
    this.#lookAgain();
    this.host.onClose();
    for (const queue of this.#followers.keys()) this.#drop(queue, error);
  }

  #drop(queue: Queue, error?: unknown): void {
    queue.closed ??= { error };
    queue.wake();
    if (this.#followers.delete(queue) && this.#followers.size === 0) this.close();
  }

  async #read(run: RunHandle): Promise<void> {
    const { view, awaitTurn, isCrowded } = this.host;
    let limit: number | undefined;
    const onLook = () => {
      for (const [queue, stage] of this.#followers) if (stage === 'came') this.#followers.set(queue, 'joining');
      return new Promise<void>((resolve) => (this.#lookAgain = resolve));
    };
    const options = { fromStep: this.fromStep, signal: this.#stop.signal, onLook, isCrowded };
    await awaitTurn();
    for await (const { logged, live } of run.rounds(options)) {
      const round = { logged: logged.map(view.event), live: live.map(view.event) };
      const [first] = round.logged;
      // After a reset the followers are told, and then join a reader that knows nothing of the old course.
      if (first?.type === 'rewind') return this.#send({ logged: [first], live: [] }, { mayJoin: false });
      this.#keep(round);
      this.#send(round, { mayJoin: true });
      if (this.#logged.length > (limit ??= this.#logged.length + MAX_GROWTH)) return;
      if (!live.some(({ type }) => type === 'end')) await awaitTurn();
    }
  }

  #send(round: Round, { mayJoin }: { mayJoin: boolean }): void {
    let past: Round | undefined;
    for (const [queue, stage] of this.#followers) {
      if (stage === 'joining' && mayJoin) {
        queue.rounds.push((past ??= { logged: [...this.#logged], live: [...this.#latest.values()] }));
        this.#followers.set(queue, 'joined');
      } else if (stage === 'joined' && round.logged.length + round.live.length > 0) queue.rounds.push(round);
      else continue;
      if (queue.rounds.length >= MAX_BEHIND) this.#drop(queue);
      else queue.wake();
    }
  }

  #keep({ logged, live }: Round): void {
    for (const event of logged) {
      this.#append(event);
      for (const [key, news] of this.#latest) if (outdates(event, news)) this.#latest.delete(key);
    }
    for (const event of live) {
      if (isText(event) || event.type === 'discard') this.#append(event);
      else this.#latest.set(toKey(event), event);
    }
  }

  #append(event: RunEvent): void {
    const last = this.#logged.at(-1);
    if (event.type === 'discard') this.#logged = this.#logged.filter((it) => !(isText(it) && it.step === event.step));
    else if (isText(event) && last && isText(last) && last.type === event.type && last.step === event.step)
      this.#logged.splice(-1, 1, { ...event, text: last.text + event.text });
    else this.#logged.push(event);
  }
}

const outdates = (event: RunEvent, news: RunEvent) =>
  news.type === 'waiting' ||
  event.type === 'step' ||
  (event.type === 'result' && 'callId' in news && news.callId === event.callId);
