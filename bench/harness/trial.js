// A contender is `{ run(jobs), readAnswers?, verify? }`. `run` does the jobs at once. It gives their answers, or
// something from which `readAnswers` gets them.
import { newJob, newJobs } from './job.js';
import { timed } from './sampling.js';

/** The milliseconds that the jobs take. They are verified once the clock has stopped. */
export async function timeJobs(lab, contender, jobs) {
  const { value, ms } = await timed(() => contender.run(jobs));
  const { readAnswers, verify = lab.model.verify } = contender;
  const answers = readAnswers ? await readAnswers(value) : value;
  for (const [n, job] of jobs.entries()) await verify(job, answers[n]);
  return ms;
}

/** A trial whose result is the milliseconds for a step, in one run by itself. */
export const stepTrial = (lab, contender, steps) => async () =>
  (await timeJobs(lab, contender, [newJob(steps)])) / steps;

/** A trial whose result is the steps a second, over many runs at once. */
export const crowdTrial = (lab, contender, runs, steps) => async () =>
  (runs * steps * 1000) / (await timeJobs(lab, contender, newJobs(runs, steps)));
