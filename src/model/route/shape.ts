/** What a run's steps are likely to be: whether another follows, and how many tokens each takes and adds. */
import { deliverable } from '../../log/context.js';
import { listLoaded } from '../../log/deferred.js';
import { measure } from '../../log/size.js';
import { getSpec, type RunState } from '../../log/state.js';
import { countedStep, LAST_COUNTED_STEP, mean, type Seen, sumSteps } from './seen.js';

const USUAL_OUTPUT = 400;
const USUAL_RESULTS = 500;
/** A guess counts for this many replies, so the first run that ends at a step outweighs it. */
const GUESS_WEIGHT = 0.25;
const RARE = 0.1;

/** A person has written to the run after an answer. */
export const hasAnswered = (state: RunState): boolean => state.stop === 'answer' || !!state.lastRequest?.hasAnswered;

/** The chance that another request follows this step's. */
export function chanceOfNext(seen: Seen, step: number, canLoop = true): number {
  // A long run is taken to have as many steps ahead as behind.
  const guess = canLoop ? Math.max(step === 0 ? 0.5 : 0.6, 1 - 1 / step) : 0.02;
  const [replies, ends] = [seen(`n${countedStep(step)}`), seen(`end${countedStep(step)}`)];
  if (step >= LAST_COUNTED_STEP && ends === 0) return guess;
  return (replies - ends + GUESS_WEIGHT * guess) / (replies + GUESS_WEIGHT);
}

/** This step included. */
export function countStepsLeft(seen: Seen, step: number): number {
  const chance = chanceOfNext(seen, step);
  return step >= LAST_COUNTED_STEP ? 1 / (1 - chance) : 1 + chance * countStepsLeft(seen, step + 1);
}

/** As many steps as nine runs in ten end within, this one included. */
export function countMostStepsLeft(seen: Seen, step: number, reach = 1): number {
  if (reach < RARE) return 0;
  const chance = chanceOfNext(seen, step);
  if (step >= LAST_COUNTED_STEP) return 1 + Math.log(RARE / reach) / Math.log(chance);
  return 1 + countMostStepsLeft(seen, step + 1, reach * chance);
}

export const meanOutput = (seen: Seen): number =>
  sumSteps(seen, 'n') > 0 ? sumSteps(seen, 'out') / sumSteps(seen, 'n') : USUAL_OUTPUT;

export const expectOutput = (seen: Seen, step: number): number =>
  mean(seen, `out${countedStep(step)}`, `n${countedStep(step)}`) ?? meanOutput(seen);

/** The tokens that the results of a step's calls add. */
export function expectResults(seen: Seen): number {
  const gaps = sumSteps(seen, 'n') - seen('n0');
  return gaps > 0 ? seen('added') / gaps : USUAL_RESULTS;
}

export function measureShared(state: RunState): number {
  const { system = '', tools } = getSpec(state);
  return measure(JSON.stringify([system, listLoaded(tools)])).tokens;
}

/** The input of the next request. Before the first reply, the context does not count the `shared` prefix. */
export const measureInput = (state: RunState, shared: number): number =>
  deliverable(state).reduce((sum, text) => sum + measure(text).tokens, state.context.tokens) +
  (state.step === 0 ? shared : 0);
