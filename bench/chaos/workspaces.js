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
export function auditWorkspaces(runs, countSteps) {
  const commands = runs.flatMap(({ id, name, steps, patch }) =>
    Array.from({ length: countSteps(name) }, (_, n) => {
      const { result } = steps[n]?.calls.find((call) => call.name === 'run_command') ?? {};
      const begun = Number(/^Exit code 0\s+stdout:\s+(\d+)\s*$/.exec(result)?.[1]);
      return { id, step: n + 1, result, begun, lines: patch.split('\n').filter((line) => line === `+${n + 1}`).length };
    }),
  );
  return {
    work: { commands: commands.length, commandsRunAgain: commands.filter(({ begun }) => begun > 1).length },
    faults: {
      commandEffectsLost: commands.filter(({ lines }) => lines === 0),
      commandEffectsRepeated: commands.filter(({ lines }) => lines > 1),
      commandsThatFailed: commands.filter(({ begun }) => !begun),
    },
  };
}
