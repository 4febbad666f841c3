// What the two benchmark commands share: their options, their mock model and their output.
import { availableParallelism, cpus, loadavg } from 'node:os';
import { resolve } from 'node:path';
import { Command, InvalidArgumentError } from 'commander';
import { Lab } from './lab.js';
import { startModel } from './model.js';
import { failedRow, formatTable } from './table.js';

export function positive(text) {
  if (Number(text) > 0 && Number.isFinite(Number(text))) return Number(text);
  throw new InvalidArgumentError('Give a number above 0.');
}

export function whole(text) {
  if (Number.isInteger(positive(text))) return Number(text);
  throw new InvalidArgumentError('Give a whole number.');
}

export const benchCommand = (name) =>
  new Command(name)
    .option('--profile <directory>', 'write CPU profiles of the workers and the peers there')
    .option('--json', 'print the rows as JSON')
    .exitOverride(({ exitCode }) => process.exit(exitCode && 2));

/** Runs each measure in a lab of its own, prints the rows, and returns them. A measure that throws is a failed row. */
export async function runMeasures(measures, { json, profile, ...options }) {
  const machine = `Node ${process.versions.node}, ${availableParallelism()} cores (${cpus()[0]?.model}), load ${loadavg()[0].toFixed(1)} at the start`;
  const labs = [new Lab()];
  const closeAll = () => Promise.all(labs.map((lab) => lab.close()));
  let stopping;
  const stop = () => void (stopping ??= closeAll().then(() => process.exit(130)));
  process.on('SIGINT', stop).on('SIGTERM', stop);

  const rows = [];
  async function measureAll(modelLab) {
    const model = await startModel(modelLab);
    for (const [name, measure] of measures) {
      console.error(`Measuring: ${name}`);
      const lab = new Lab({ ...options, model, profile: profile && resolve(profile, name) });
      labs.push(lab);
      rows.push(...(await lab.run(measure).catch((error) => stopping ?? [failure(name, error)])));
    }
  }
  await labs[0].run(measureAll).finally(closeAll);
  console.log(json ? JSON.stringify({ machine, options, rows }, null, 2) : `${formatTable(rows)}\n\n${machine}.`);
  return rows;
}

function failure(name, error) {
  console.error(error);
  return failedRow(name, error);
}
