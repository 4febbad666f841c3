import type { Size } from './size.js';

/** Instructions that the model must keep through summaries, such as a repository's `AGENTS.md` or a loaded skill. */
export interface Pin {
  /** The model is given each name once. */
  name: string;
  /** Without this, the instructions are the result that carries the pin. */
  text?: string;
}

/** What the state keeps of a pin that is in the context. */
export type Pinned = Pick<Pin, 'name'> & Size;
