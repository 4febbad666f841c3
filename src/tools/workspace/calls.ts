/** What all of a workspace's tools do around their own work. */
import { ToolError } from '../../agent/errors.js';
import { directive } from '../../agent/returns.js';
import type { ToolContext } from '../../agent/tool.js';
import type { OpenFiles } from '../../agent/workspace.js';
import type { BackgroundCommand } from '../../log/files.js';
import { findInstructions } from './instructions.js';
import { type Places, Store } from './store.js';
import { readSurroundings } from './surroundings.js';

export interface Done {
  value: unknown;
  /** The paths in the copy that the call has used, for their folders' instructions. */
  used?: string[];
  background?: BackgroundCommand[];
}

type Work = (places: Places, files: OpenFiles) => Promise<Done>;

export function requireFiles({ files }: ToolContext): OpenFiles {
  if (files) return files;
  throw new ToolError('This run has no workspace, because it began without one.');
}

export async function read(call: ToolContext, work: Work): Promise<object> {
  const files = requireFiles(call);
  return new Store(files, call.signal).read(async (places) => toResult(await work(places, files), places));
}

export async function change(call: ToolContext, work: Work, onlyFile?: string): Promise<object> {
  const files = requireFiles(call);
  const store = new Store(files, call.signal);
  const { value, snapshot } = await store.change((places) => work(places, files), onlyFile);
  return toResult(value, store.places, snapshot);
}

async function toResult(
  { value, used = [], background }: Done,
  { gitDir }: Places,
  snapshot?: string,
): Promise<object> {
  const pins = findInstructions((await readSurroundings(gitDir)).instructions, used);
  return directive({ type: 'result', value, snapshot, background, pins });
}
