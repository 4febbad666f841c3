import { startLonghaul } from '../contenders/longhaul.js';
import { newJob } from '../harness/job.js';
import { atMost, figure, ratioRow } from '../harness/table.js';
import { startTemporal } from '../harness/temporal.js';
import { timeJobs } from '../harness/trial.js';

export async function history(lab) {
  const job = newJob(lab.size(200));
  const longhaul = startLonghaul(lab, await startTemporal(lab));
  await timeJobs(lab, longhaul.fenced, [job]);
  const stored = figure((await longhaul.storedBytes(job)) / 1000, 'KB');
  const transcript = figure((await lab.model.findLatest(job)).bytes / 1000, 'KB');
  return [ratioRow(`history, ${job.steps} × 4 KB`, stored, 'transcript', transcript, atMost(1.75))];
}
