import { newProject } from '../harness/command.js';
import { newJob } from '../harness/job.js';
import { interleave } from '../harness/sampling.js';
import { takeMedian, plainRow, under } from '../harness/table.js';
import { timeJobs } from '../harness/trial.js';

export async function command(lab) {
  async function secondsToRun(project) {
    const contender = { run: async ([{ prompt }]) => [await project.longhaul('run', prompt)] };
    // With no page to read, the model's first reply is the answer.
    return (await timeJobs(lab, contender, [newJob(0)])) / 1000;
  }
  const thenStop = (project) => secondsToRun(project).finally(project.stop);
  const [stopped, running] = [newProject(lab), newProject(lab)];
  const { first, cold, warm } = await interleave(lab.repeats, {
    first: () => thenStop(newProject(lab)),
    cold: () => thenStop(stopped),
    warm: () => secondsToRun(running),
  });
  return [
    plainRow('`longhaul run`, one step: cold, new project', takeMedian(first, 's'), under(2)),
    plainRow('the same: cold, after `down`', takeMedian(cold, 's'), under(2)),
    plainRow('the same: warm', takeMedian(warm, 's'), under(0.5)),
  ];
}
