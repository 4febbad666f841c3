/** An agent's settings for what its calls may do. They cover the calls of its sub-agents too. */
import { is, type Shape } from '../common/options.js';

export interface GuardedCall<Context = unknown> {
  tool: string;
  /** As the tool gets it, checked by its schema. */
  input: Record<string, unknown>;
  context: Context;
}

export interface Ruling {
  /** The call waits for a person. */
  ask?: boolean;
  /** The call does not run, and the model is told this. */
  deny?: string;
  /** Runs in place of the model's input, and must fit the tool's schema. Write a changed field as the model would. */
  input?: object;
}

type Returned<T> = T | undefined | void | Promise<T | undefined | void>;

export interface GuardOptions<Context = unknown> {
  /**
   * Rules on each call before it runs. It can add a request for approval, and never lift one. A throw denies. Give it
   * no side effects: it is asked again before each try, and in a dry fork. An input is changed only once.
   */
  beforeCall?(call: GuardedCall<Context>): Returned<Ruling>;
  /**
   * Sees the text of each result, and of each error, before anything is stored. A string replaces it. After a throw,
   * the model gets an error and not the text. An agent with this hook shows no tool's `progress`.
   */
  afterCall?(call: GuardedCall<Context> & { text: string }): Returned<string>;
  /**
   * Once a run has read both an untrusted result and a private one, an outbound call needs approval, unless it is for
   * a URL that the user or an untrusted page gave word for word. It is on by default. If an agent and its
   * sub-agent both set it, `true` wins.
   */
  injectionGuard?: boolean;
}

export const GUARD_OPTIONS: Shape<GuardOptions> = {
  beforeCall: is.function,
  afterCall: is.function,
  injectionGuard: is.boolean,
};
