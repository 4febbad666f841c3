import type Anthropic from '@anthropic-ai/sdk';
import type { Reads } from './marks.js';

export type JsonSchema = Record<string, unknown>;

export interface Budget {
  /** Dollars in all, as longhaul's price table counts them. */
  usd: number;
  /** Replies of the model in all. */
  steps: number;
}

/** A daily budget as a run meets it. */
export interface DailyLimit {
  /** The id of the workflow that counts the day's money, for this agent and this value of the label. */
  ledger: string;
  agent: string;
  usd: number;
  timeZone: string;
  /** The label by which runs share it, and the run's value of that label. */
  per?: string;
  value?: string;
  hasOnAlert?: true;
}

/** Dollars per million tokens. */
export interface Prices {
  input: number;
  output: number;
  /** Default: a tenth of `input`. */
  cacheRead?: number;
  /** For five minutes of caching. Default: 1.25 times `input`. */
  cacheWrite?: number;
}

export const DEFAULT_BUDGET: Budget = { usd: 25, steps: 2000 };

/** What the workflow needs to know of a tool. Its body and its approval rule stay in the worker. */
export interface ToolTraits {
  idempotent: boolean;
  parallel: boolean;
  delegates?: true;
  runsProgram?: true;
  /** Only a program's spec says this. */
  isKeyed?: boolean;
  external?: { timeoutMs?: number };
  /** Default: private. */
  reads?: Reads;
  outbound?: true;
}

/** An entry of an agent's lists of other models. */
export interface ModelChoice {
  list: 'escalate' | 'fallback';
  index: number;
  hasClient?: true;
}

export type SwitchCause = 'refused' | 'invalid' | 'stuck' | 'outage' | 'billing';

/** The part of a spec that changes with the model. */
export type ModelSpec = Pick<
  AgentSpec,
  'model' | 'choice' | 'params' | 'maxTokens' | 'limits' | 'compactAtTokens' | 'prices'
>;

/** An agent as JSON, defaults filled in. History freezes it, so a deploy cannot change a run in flight. */
export interface AgentSpec {
  format: number;
  name: string;
  /** Its prompt is a program, which takes the model's place. */
  isProgram?: true;
  model: string;
  /** Absent for the agent's own model. */
  choice?: ModelChoice;
  /** How many models it can escalate to. */
  escalations?: number;
  system?: string | Anthropic.TextBlockParam[];
  tools: Anthropic.ToolUnion[];
  traits: Record<string, ToolTraits>;
  params: Record<string, unknown>;
  /** Whether the final answer must fit the agent's `output` schema. */
  typed: boolean;
  /** That schema, if the API cannot enforce it. Otherwise it is in `params`. */
  outputSchema?: JsonSchema;
  maxTokens: number;
  /** The model's own limits, in tokens. */
  limits: { context: number; output: number };
  compactAtTokens: number;
  /** A sub-agent has no default budget, and a row none in dollars: they spend their job's. */
  budget: Partial<Budget>;
  /** The daily budgets that it spends: those of the agents above it, and then its own. */
  days?: DailyLimit[];
  approvalTimeoutMs?: number;
  hasOnEnd?: true;
  hasOnAlert?: true;
  verify?: { max: number; timeoutMs: number };
  /** Absent if repeats are not counted. */
  stuck?: { warnAt: number; failAt: number };
  /** The run's context after the agent's schema has parsed it. */
  context?: unknown;
  /** Absent for a model whose price is unknown. */
  prices?: Prices;
}
