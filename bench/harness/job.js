// The work that every contender is given: read so many pages with one tool, a page a step, and then answer.
import { createHash, randomBytes } from 'node:crypto';

export const PAGE_BYTES = 4096;

/** The model keeps back its reply to the page `holdAt` until it is released. */
export function newJob(steps, { holdAt } = {}) {
  const id = randomBytes(6).toString('hex');
  return { id, steps, prompt: `[job ${id} ${steps} ${holdAt ?? 'never'}]`, answer: answerTo(id) };
}

export const newJobs = (count, steps) => Array.from({ length: count }, () => newJob(steps));

export const answerTo = (id) => `Job ${id} is done.`;

export const pageMark = (page) => `[page ${page}]`;

/** No two pages are alike, so that no store gains by compressing them. */
export function readPage({ page }) {
  const noise = createHash('shake256', { outputLength: PAGE_BYTES }).update(`${page}`).digest('base64');
  return `${pageMark(page)} ${noise}`.slice(0, PAGE_BYTES);
}
