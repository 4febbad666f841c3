import { type Command, InvalidArgumentError } from 'commander';
import type { Budget } from '../log/spec.js';

/** Every verb has these. */
export interface CommonOptions {
  json?: boolean;
  config?: string;
}

export interface LaunchOptions extends CommonOptions {
  detach?: boolean;
  maxUsd?: number;
  maxSteps?: number;
}

export function addLaunchOptions(verb: Command): Command {
  return verb
    .option('--detach', 'print the id and leave; the run goes on')
    .option('--max-usd <dollars>', 'the most that it may spend in all', amount)
    .option('--max-steps <count>', 'the most steps that it may take in all', wholeNumber(1));
}

export function toBudget({ maxUsd: usd, maxSteps: steps }: LaunchOptions): Partial<Budget> | undefined {
  return (usd ?? steps) ? { ...(usd && { usd }), ...(steps && { steps }) } : undefined;
}

function amount(text: string): number {
  if (/^(\d+\.?\d*|\.\d+)$/.test(text) && Number(text) > 0) return Number(text);
  throw new InvalidArgumentError('Give a number above 0, such as 2.50.');
}

export function wholeNumber(least: number): (text: string) => number {
  return (text) => {
    if (/^\d{1,15}$/.test(text) && Number(text) >= least) return Number(text);
    throw new InvalidArgumentError(`Give a whole number, ${least} or more.`);
  };
}
