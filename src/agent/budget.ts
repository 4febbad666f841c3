import { is } from '../common/options.js';
import type { Budget, Prices } from '../log/spec.js';

export const BUDGET = is.options<Partial<Budget>>({ usd: is.positive, steps: is.positive });

const price = is.atLeast(0);

export const PRICES = is.options<Prices>({
  input: is.required(price),
  output: is.required(price),
  cacheRead: price,
  cacheWrite: price,
});
