/**
 * How far a follower has come, in a form that holds for any reader of the run. Each reader cuts live text differently,
 * so a place counts the log's events since the latest `step` event, and apart from those the text that was shown.
 */
import { crc32 } from 'node:zlib';
import type { Round } from '../client/events.js';
import type { RunEvent } from '../client/index.js';
import { isText } from './feed.js';

const KINDS = ['thinking', 'text'] as const;
const MAX_NEWS = 16;

type Kind = (typeof KINDS)[number];

/** In UTF-16, so that the sum is the same wherever the text was cut. */
const checksum = (text: string, before = 0) => crc32(Buffer.from(text, 'utf16le'), before);
const noText = () => ({ thinking: { length: 0, sum: 0 }, text: { length: 0, sum: 0 } });

/** After any of these, no more text comes for the reply that was being written. */
const endsReply = (event: RunEvent) =>
  ['step', 'verifying', 'end', 'waiting'].includes(event.type) || (event.type === 'retry' && !event.callId);

export class Place {
  #step = 0;
  #count = 0;
  #shown = noText();
  /** Sums of the events that were shown and are in no log: progress, retries, a wait, the end. */
  #news: number[] = [];
  /** Those from before the present reader, which may give each once more. */
  #newsBefore = new Set<number>();
  /** The present reader's count, which is negative before it has reached the step, and its text. */
  #read = { count: 0, thinking: '', text: '' };
  /** The step of that text. A fork that has outlived its origin begins later than `fromStep`. */
  #textStep = 0;
  /** The kinds of text of which more was shown than the present reader has given. */
  #unconfirmed = new Set<Kind>();

  /** Step 0 also takes in what came before a first reply that failed or was cancelled. */
  constructor(private fromStep = 1) {}

  static parse(id: string): Place | undefined {
    if (!/^[\da-z]{1,7}(\.[\da-z]{1,7}){6,22}$/.test(id)) return undefined;
    const numbers = id.split('.').map((digits) => parseInt(digits, 36));
    if (numbers.some((number) => number >= 2 ** 32)) return undefined;
    const next = () => numbers.shift() ?? 0;
    const place = new Place(next());
    [place.#step, place.#count] = [next(), next()];
    for (const kind of KINDS) place.#shown[kind] = { length: next(), sum: next() };
    place.#news = numbers;
    return place;
  }

  get id(): string {
    const shown = KINDS.flatMap((kind) => [this.#shown[kind].length, this.#shown[kind].sum]);
    return [this.fromStep, this.#step, this.#count, ...shown, ...this.#news].map((it) => it.toString(36)).join('.');
  }

  /** Makes ready for a new reader, and gives the step that it must begin with at the latest. */
  restart(): number {
    this.#read = { count: this.#step > 0 ? -1 : 0, thinking: '', text: '' };
    this.#unconfirmed = new Set(KINDS.filter((kind) => this.#shown[kind].length > 0));
    this.#newsBefore = new Set(this.#news);
    return this.#step || this.fromStep;
  }

  /** Gives what the follower has not had yet. As each event is given, `id` names the place just after it. */
  *take({ logged, live }: Round): Generator<RunEvent> {
    for (const event of logged) {
      if (event.type === 'rewind') return yield this.#rewind(event.step);
      if (event.step >= this.fromStep) yield* this.#takeLogged(event);
    }
    // The log does not reach this place, so the run was reset while the follower was away.
    if (this.#read.count < this.#count) return yield this.#rewind(this.fromStep);
    for (const event of live) yield* this.#takeLive(event);
  }

  #rewind(step: number): RunEvent {
    [this.fromStep, this.#step, this.#count, this.#shown, this.#news] = [step, 0, 0, noText(), []];
    this.#textStep = 0;
    return { type: 'rewind', step };
  }

  *#takeLogged(event: RunEvent): Generator<RunEvent> {
    if (this.#read.count < 0) {
      if (event.type === 'step' && event.step === this.#step) this.#read.count = 0;
      return;
    }
    if (isText(event) || event.type === 'discard') return yield* this.#takeText(event);
    if (++this.#read.count <= this.#count) return;
    if (endsReply(event) && this.#unconfirmed.size > 0) yield* this.#showAgain();
    this.#count++;
    if (event.type === 'step') {
      [this.#step, this.#count, this.#shown, this.#news] = [event.step, 0, noText(), []];
      this.#read = { count: 0, thinking: '', text: '' };
    }
    yield event;
  }

  *#takeLive(event: RunEvent): Generator<RunEvent> {
    const isPause = event.type === 'end' || event.type === 'waiting';
    if (event.step < this.fromStep && !isPause) return;
    if (isText(event) || event.type === 'discard') return yield* this.#takeText(event);
    // The same wait or end is news again after more of the log. A retry's time changes once it has begun.
    const sum = checksum(JSON.stringify({ ...event, at: isPause ? this.#count : 0 }));
    if (this.#newsBefore.delete(sum)) return;
    if (isPause && this.#unconfirmed.size > 0) yield* this.#showAgain();
    this.#news = [...this.#news, sum].slice(-MAX_NEWS);
    yield event;
  }

  *#takeText(event: RunEvent): Generator<RunEvent> {
    if (!isText(event)) {
      Object.assign(this.#read, { thinking: '', text: '' });
      return yield* this.#showAgain();
    }
    const { type, text } = event;
    this.#textStep = event.step;
    const [whole, shown] = [(this.#read[type] += text), this.#shown[type]];
    if (!this.#unconfirmed.has(type)) return yield* this.#show(type, text);
    if (whole.length < shown.length) return;
    if (checksum(whole.slice(0, shown.length)) !== shown.sum) return yield* this.#showAgain();
    this.#unconfirmed.delete(type);
    yield* this.#show(type, whole.slice(shown.length));
  }

  /** What was shown no longer holds, and the reader's text takes its place. */
  *#showAgain(): Generator<RunEvent> {
    const hadText = KINDS.some((kind) => this.#shown[kind].length > 0);
    this.#shown = noText();
    this.#unconfirmed.clear();
    if (hadText) yield { type: 'discard', step: this.#nextStep };
    for (const kind of KINDS) yield* this.#show(kind, this.#read[kind]);
  }

  *#show(kind: Kind, text: string): Generator<RunEvent> {
    if (!text) return;
    const { length, sum } = this.#shown[kind];
    this.#shown[kind] = { length: length + text.length, sum: checksum(text, sum) };
    yield { type: kind, text, step: this.#nextStep };
  }

  get #nextStep(): number {
    return Math.max(this.#step + 1, this.fromStep, this.#textStep);
  }
}
