/** A program has a run of its own. Reports and events show its calls under the call that started it. */
import type { Client } from '@temporalio/client';
import { isUnknownRun, RunReader } from '../history/reader.js';
import type { Logged } from '../log/log.js';
import { addProgramCalls, SHOWN_PROGRAM_CALLS, type Step } from '../log/steps.js';
import { EventMaker, type RunEvent } from './log-events.js';

/** Its log from `back` steps ago or, given a `step`, from there. It is empty before its start and after its deletion. */
async function readLog(reader: RunReader, from: { back: number } | { step: number }): Promise<Logged[]> {
  try {
    const snapshot = await reader.snapshot();
    const step = 'step' in from ? from.step : (await reader.state(snapshot)).step - from.back;
    return await reader.log(snapshot.current, step - 1);
  } catch (error) {
    if (isUnknownRun(error)) return [];
    throw error;
  }
}

export class ProgramCalls {
  readonly #readers = new Map<string, RunReader>();

  constructor(private readonly client: Client) {}

  fillIn(steps: Step[]): Promise<void> {
    return addProgramCalls(steps, (id) => {
      const reader = this.#readers.get(id) ?? new RunReader(this.client, id);
      this.#readers.set(id, reader);
      return readLog(reader, { back: SHOWN_PROGRAM_CALLS });
    });
  }
}

/** Follows one program's calls. */
export class ProgramFeed {
  readonly #reader: RunReader;
  readonly #maker = new EventMaker();
  #lastSent: Logged | undefined;

  constructor(
    client: Client,
    readonly started: RunEvent & { type: 'subagent' },
  ) {
    this.#reader = new RunReader(client, started.id);
  }

  /** The events that are new, up to that time. */
  async read(until = Infinity): Promise<RunEvent[]> {
    const { step, callId: programCallId } = this.started;
    const log = await readLog(this.#reader, { step: this.#maker.state.step });
    const position = this.#lastSent ? log.lastIndexOf(this.#lastSent) : -1;
    // A Reset of the program's own run has rewritten what was sent.
    if (this.#lastSent && position < 0) return [];
    const added = log.slice(position + 1).filter(({ at }) => at <= until);
    this.#lastSent = added.at(-1) ?? this.#lastSent;
    return added
      .flatMap(({ entry }) => [...this.#maker.fromEntry(entry)])
      .flatMap((event) => (event.type === 'call' || event.type === 'result' ? { ...event, step, programCallId } : []));
  }
}
