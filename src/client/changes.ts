import type { Branch, Patch } from '../agent/workspace.js';
import { UsageError } from '../common/errors.js';
import { brief } from '../common/text.js';
import { toEntries, upToStep } from '../history/lineage.js';
import type { RunReader } from '../history/reader.js';
import { fold } from '../log/fold.js';
import { findWorkspaceDir, type Link } from './link.js';

export async function readChanges(link: Link, reader: RunReader, step?: number): Promise<Patch> {
  const { makePatch } = await import('../tools/workspace/patch/index.js');
  return makePatch((await findFiles(link, reader, step)).files);
}

export async function branchChanges(
  link: Link,
  reader: RunReader,
  name: string,
  step?: number,
): Promise<Branch | undefined> {
  const { makeBranch } = await import('../tools/workspace/branch/index.js');
  const { files, title } = await findFiles(link, reader, step);
  const message = `${brief(title, 72) || 'Keep what the run has changed'}\n\nThe run ${reader.id} left these changes uncommitted.\n`;
  return makeBranch(files, name, message);
}

async function findFiles(link: Link, reader: RunReader, step?: number) {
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
  // A fork's own folder has its origin's snapshots too.
  const { snapshot: reached } = state.files ?? { snapshot: latest.files.base };
  return { files: { ...latest.files, snapshot: reached, directory: findWorkspaceDir(link) }, title: latest.title };
}
