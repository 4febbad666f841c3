import { startLonghaul } from '../contenders/longhaul.js';
import { startDbos, startLangGraph } from '../contenders/peers.js';
import { newJob } from '../harness/job.js';
import { interleave } from '../harness/sampling.js';
import { figure, takeMedian, ratioRow } from '../harness/table.js';
import { startTemporal } from '../harness/temporal.js';
import { crowdTrial, stepTrial, timeJobs } from '../harness/trial.js';

export const langGraph = async (lab) => against(lab, 'LangGraph', await startLangGraph(lab));
export const dbos = async (lab) => against(lab, 'DBOS', await startDbos(lab));

/** An engine that runs in the agent's own process, with no task queue. These rows have no target. */
async function against(lab, name, peer) {
  const [steps, runs, stepsEach] = [lab.size(200), lab.size(100), lab.size(20)];
  const { idempotent, storedBytes } = startLonghaul(lab, await startTemporal(lab));
  const longhaul = { ...idempotent, storedBytes };

  async function row(measure, unit, makeTrial) {
    const { ours, theirs } = await interleave(lab.repeats, { ours: makeTrial(longhaul), theirs: makeTrial(peer) });
    return ratioRow(measure, takeMedian(ours, unit), name, takeMedian(theirs, unit));
  }
  async function stored(contender) {
    const job = newJob(steps);
    await timeJobs(lab, contender, [job]);
    return figure((await contender.storedBytes(job)) / 1000, 'KB');
  }
  return [
    ratioRow(`stored, ${steps} × 4 KB`, await stored(longhaul), name, await stored(peer)),
    await row(`time for a step, ${steps} × 4 KB`, 'ms', (contender) => stepTrial(lab, contender, steps)),
    await row(`${runs} runs at once, ${stepsEach} × 4 KB`, 'steps/s', (contender) =>
      crowdTrial(lab, contender, runs, stepsEach),
    ),
  ];
}
