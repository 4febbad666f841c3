import type { Patch } from '../agent/workspace.js';
import { UsageError } from '../common/errors.js';
import { toEntries, upToStep } from '../history/lineage.js';
import type { RunReader } from '../history/reader.js';
import { fold } from '../log/fold.js';
import { findWorkspaceDir, type Link } from './link.js';

export async function readChanges(link: Link, reader: RunReader, step?: number): Promise<Patch> {
  const snapshot = await reader.snapshot();
  const latest = await reader.state(snapshot);
  if (!latest.files)
    throw new UsageError(
      `The run ${reader.id} has no workspace, so it has no changes to show. If a sub-agent had one, give its id.`,
    );
  const state = step === undefined ? latest : fold(toEntries(upToStep(await reader.log(snapshot.current, step), step)));
  if (state.step !== (step ?? state.step)) {
    throw new UsageError(`The run ${reader.id} has no record of a step ${step}. Name a step from 0 to ${latest.step}.`);
  }
  const { makePatch } = await import('../tools/workspace/patch/index.js');
  // A fork's own folder has its origin's snapshots too.
  const { snapshot: reached } = state.files ?? { snapshot: latest.files.base };
  return makePatch({ ...latest.files, snapshot: reached, directory: findWorkspaceDir(link) });
}
