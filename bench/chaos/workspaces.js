// The chaos run's runs with a workspace, whose commands each append a line to a file.
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { checkSandbox } from '../../dist/tools/sandbox/index.js';

/** Where no sandbox works, this gives nothing and says so. With `LONGHAUL_TEST_ALL=1` it throws instead. */
export async function prepareWorkspaces() {
  const problem = await checkSandbox({}).catch((error) => error);
  if (problem && process.env.LONGHAUL_TEST_ALL === '1') throw problem;
  if (problem) {
    console.error(`The runs with a workspace are left out. ${problem.message}`);
    return undefined;
  }

  const directory = mkdtempSync(join(tmpdir(), 'longhaul-chaos-'));
  process.once('exit', () => rmSync(directory, { recursive: true, force: true }));
  const env = { WORKSPACE_FROM: join(directory, 'source'), LONGHAUL_WORKSPACE_DIR: join(directory, 'workspaces') };
  mkdirSync(env.WORKSPACE_FROM);
  writeFileSync(join(env.WORKSPACE_FROM, 'effects.txt'), '');
  // This process's client reads the changes from there.
  Object.assign(process.env, env);
  return env;
}

/** No rollback reaches /tmp, so the command can print how often it has begun. */
export const appendCommand = (step, ms) =>
  `echo ${step} >> effects.txt; echo >> /tmp/${step}; sleep ${ms / 1000}; wc -l < /tmp/${step}`;

/** Holds each run's patch against the commands that the model asked for. */
export async function auditWorkspaces(client, ids, countSteps) {
  const work = { runsWithAWorkspace: ids.length, commands: 0, commandsRunAgain: 0 };
  const faults = { commandEffectsLost: 0, commandEffectsRepeated: 0, commandsThatFailed: 0 };
  for (const id of ids) {
    const [{ steps }, patch] = await Promise.all([client.get(id).report(), client.get(id).changes()]);
    const lines = patch.toString().split('\n');
    for (let step = 1; step <= countSteps(id); step++) {
      const times = lines.filter((line) => line === `+${step}`).length;
      const call = steps[step - 1]?.calls.find(({ name }) => name === 'run_command');
      const begun = Number(/^Exit code 0\s+stdout:\s+(\d+)\s*$/.exec(call?.result)?.[1]);
      work.commands++;
      if (begun > 1) work.commandsRunAgain++;
      if (!begun) faults.commandsThatFailed++;
      if (!begun) console.error('Failed:', { id, step, result: call?.result });
      if (times === 0) faults.commandEffectsLost++;
      if (times > 1) faults.commandEffectsRepeated++;
    }
  }
  return { work, faults };
}
