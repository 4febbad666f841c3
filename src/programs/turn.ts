/** What a program's thread is sent, and what it answers. A turn lasts from one step's results to the next step's calls. */

export interface Source {
  code: string;
  /** Seeds `Math.random`. */
  seed: number;
}

export interface Delivery {
  /** The call's place in its step. */
  index: number;
  kind: 'text' | 'json' | 'error';
  text: string;
}

export interface Turn {
  /** The program's clock. It stands still during a turn. */
  at: number;
  /** In the order in which the calls ended. */
  results: Delivery[];
}

export interface ProgramCall {
  name: string;
  /** JSON. */
  input: string;
  /** How many equal calls the program has made before. */
  nth: number;
}

export type TurnEnd =
  | { type: 'calls'; calls: ProgramCall[] }
  | { type: 'returned'; text: string; log: string }
  | { type: 'failed'; reason: string; line?: number; log: string };

/** A thread keeps each waiting program under a name that says where it stands. */
export interface TurnRequest {
  /** Its name so far, or its source for the first turn. */
  from: string | Source;
  to: string;
  turn: Turn;
}

/** `end` is absent if the thread no longer has the program. */
export interface TurnResponse {
  end?: TurnEnd;
}
