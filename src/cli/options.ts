import { type Command, InvalidArgumentError, Option } from 'commander';
import type { Expected } from '../client/index.js';
import { errorMessage } from '../common/errors.js';
import { parseExactly } from '../common/json.js';
import type { Labels } from '../log/labels.js';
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
  by?: string;
}

export function addLaunchOptions(verb: Command): Command {
  return verb
    .option('--detach', 'print the id and leave; the run goes on')
    .option('--max-usd <dollars>', 'the most that it may spend in all', amount)
    .option('--max-steps <count>', 'the most steps that it may take in all', wholeNumber(1))
    .option(
      '--by <time>',
      'a deadline, such as 07:00 or 8h; until then, requests may go in message batches, at half the price',
    );
}

export function toLimits({ maxUsd: usd, maxSteps: steps, by }: LaunchOptions): {
  budget?: Partial<Budget>;
  deadline?: string;
} {
  return { budget: (usd ?? steps) ? { ...(usd && { usd }), ...(steps && { steps }) } : undefined, deadline: by };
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

export function parseJsonOption(text: string): unknown {
  try {
    return parseExactly(text);
  } catch (error) {
    throw new InvalidArgumentError(`Give JSON, in single quotes: ${errorMessage(error)}.`);
  }
}

export const labelOption = (description: string): Option =>
  new Option('--label <key=value>', `${description}; may be repeated`).argParser(
    (pair, labels: Labels | undefined = {}) => {
      const [, key, value] = /^([^=]+)=(.+)$/s.exec(pair) ?? [];
      if (!key || !value) throw new InvalidArgumentError('Give KEY=VALUE, such as user=ada.');
      if (Object.hasOwn(labels, key)) throw new InvalidArgumentError(`A run has only one value for ${key}.`);
      return { ...labels, [key]: value };
    },
  );

/** For an option that may be repeated. */
export const collect = (value: string, earlier: string[] | undefined = []): string[] => [...earlier, value];

export const attachOption = (): Option =>
  new Option('--attach <file>', 'add an image, a PDF or a text file; may be repeated').argParser(collect);

export function addExpected(pair: string, expected: Expected[] = []): Expected[] {
  const [, column, field] = /^(.+)=([^=]+)$/s.exec(pair) ?? [];
  if (!column || !field) throw new InvalidArgumentError('Give COLUMN=FIELD, such as label=team.');
  return [...expected, { column, field }];
}
