// The work that every contender is given: read so many pages with one tool, a page a step, and then answer.
import { createHash, randomBytes } from 'node:crypto';

export const PAGE_BYTES = 4096;

/** A reply that takes time has one text delta for each such interval. */
export const DELTA_MS = 100;

/**
 * The model takes `replyMs` over each reply. It keeps back its reply to the page `holdAt` until it is released.
 * A job of so many `steps` has one more reply, which is the answer.
 */
export function newJob(steps, { holdAt = 'never', replyMs = 0 } = {}) {
  const id = randomBytes(6).toString('hex');
  const answer = [...narrate(replyMs), answerTo(id)].join('');
  return { id, steps, prompt: `[job ${id} ${steps} ${holdAt} ${replyMs}]`, answer };
}

export const newJobs = (count, steps, options) => Array.from({ length: count }, () => newJob(steps, options));

/** The text deltas with which a reply fills its time. */
export const narrate = (replyMs) => Array.from({ length: replyMs / DELTA_MS }, (_, n) => `I am at line ${n}. `);

export const answerTo = (id) => `Job ${id} is done.`;

export const pageMark = (page) => `[page ${page}]`;

/** No two pages are alike, so that no store gains by compressing them. */
export function readPage({ page }) {
  const noise = createHash('shake256', { outputLength: PAGE_BYTES }).update(`${page}`).digest('base64');
  return `${pageMark(page)} ${noise}`.slice(0, PAGE_BYTES);
}
