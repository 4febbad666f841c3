import { isUtf8 } from 'node:buffer';
import { Command } from 'commander';
import type { BatchHandle } from '../../client/batch/handle.js';
import { describeLeftOut } from '../../client/left-out.js';
import type { RunHandle } from '../../client/run-handle.js';
import { UsageError } from '../../common/errors.js';
import { count } from '../../common/text.js';
import { formatTable } from '../format-table.js';
import { type CommonOptions, wholeNumber } from '../options.js';
import { note, print, printFile, printJson } from '../output.js';
import { withClient } from '../session.js';

type Options = CommonOptions & { step?: number; branch?: string };

export const changesVerb = new Command('changes')
  .description(
    "print what a run has changed in its workspace, as a patch for git apply, or list a batch's rows that changed files",
  )
  .argument('<id>')
  .option('--branch <name>', "make this branch in the original repository instead, with the run's commits")
  .option('--step <number>', 'as it stood after that step', wholeNumber(0))
  .action((id: string, options: Options) =>
    withClient(async (client) => {
      if (await client.isBatch(id)) return listRows(client.getBatch(id), options);
      return options.branch === undefined
        ? printPatch(client.get(id), options)
        : makeBranch(client.get(id), options.branch, options);
    }),
  );

async function printPatch(run: RunHandle, { step, json }: Options): Promise<void> {
  const patch = await run.changes({ step });
  // JSON holds only text, and a patch has its files' own bytes.
  const exact = isUtf8(patch) ? {} : { base64: patch.toString('base64') };
  if (json) return printJson({ id: run.id, patch: patch.toString(), ...exact, leftOut: patch.leftOut });
  await printFile([patch]);
  if (patch.leftOut.length > 0) note(describeLeftOut(patch), 'yellow');
  else if (patch.length === 0) note('There are no changes.');
}

async function makeBranch(run: RunHandle, name: string, { step, json }: Options): Promise<void> {
  const branch = await run.branch(name, { step });
  if (json) return printJson({ id: run.id, branch: branch ?? null });
  if (!branch) return note('There are no changes that git would track, so no branch was made.');
  print(`Made the branch ${name} in ${branch.repository}, with ${count(branch.commits, 'commit')}.`);
  if (branch.leftOut.length > 0) note(describeLeftOut(branch, 'branch'), 'yellow');
}

async function listRows(batch: BatchHandle, { step, branch, json }: Options): Promise<void> {
  if (step !== undefined) throw new UsageError("--step is for one run. Give a row's id, or leave it out.");
  const rows = [];
  for await (const row of batch.changes({ branch })) rows.push(row);
  const failed = rows.filter(({ error }) => error);
  if (json) printJson(rows);
  else if (rows.length === 0) note('No row has changed a file.');
  else {
    const header = ['ID', 'STATUS', 'FILES', 'FOLDER', ...(branch ? ['BRANCH'] : [])];
    const lines = rows.map((row) => [
      row.id,
      row.status,
      String(row.files),
      row.from,
      ...(branch ? [row.branch?.name ?? ''] : []),
    ]);
    print(await formatTable([header, ...lines]));
  }
  if (failed.length > 0) throw new UsageError(failed.map(({ id, error }) => `${id}: ${error}`).join('\n'));
}
