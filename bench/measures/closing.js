import assert from 'node:assert/strict';
import { join } from 'node:path';
import { connect } from '../../dist/client/index.js';
import { stopEmbedded } from '../../dist/embedded/index.js';
import { settingsFrom } from '../../dist/settings/settings.js';
import { AGENTS, runCommand } from '../harness/command.js';
import { interleave } from '../harness/sampling.js';
import { atMost, figure, plainRow, ratioRow, takeMedian } from '../harness/table.js';
import { stepTrial } from '../harness/trial.js';

/** What the embedded server's network namespace costs a step. */
export async function closing(lab) {
  const steps = lab.size(20);
  // Many short turns see the same load on the machine, where a few long ones would not.
  const ms = await interleave(lab.repeats * 20, {
    closed: stepTrial(lab, await startService(lab, true), steps),
    open: stepTrial(lab, await startService(lab, false), steps),
  });
  const paired = takeMedian(
    ms.closed.map((time, round) => time / ms.open[round]),
    'times',
  );
  return [
    ratioRow('a step on the closed embedded service', takeMedian(ms.closed, 'ms'), 'open', takeMedian(ms.open, 'ms')),
    plainRow("the same: each round's ratio", figure(paired.value, paired.unit), atMost(1.05)),
  ];
}

async function startService(lab, isPrivate) {
  const home = join(lab.directory, isPrivate ? 'closed' : 'open');
  // Without bwrap and unshare on its path, the service cannot close itself.
  const env = { LONGHAUL_HOME: home, ...(!isPrivate && { PATH: lab.directory }) };
  const { server } = JSON.parse(await runCommand(lab, ['up', '--json', '--config', AGENTS], { env }));
  lab.defer(() => stopEmbedded(settingsFrom(env)));
  assert.equal(server.isPrivate, isPrivate, 'This machine cannot make a network namespace.');
  const client = await connect({ home });
  lab.defer(() => client.close());
  async function run({ id, prompt }) {
    await client.start('fenced', prompt, { id });
    return (await client.temporal.workflow.getHandle(id).result()).text;
  }
  return { run: (jobs) => Promise.all(jobs.map(run)) };
}
