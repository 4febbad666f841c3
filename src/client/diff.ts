import { joinLogs, toEntries } from '../history/lineage.js';
import type { RunReader } from '../history/reader.js';
import { type Difference, differencesInSetUp, differencesInStep } from '../log/difference.js';
import { fold } from '../log/fold.js';
import { buildReport, type RunReport } from '../log/report.js';
import type { AgentSpec } from '../log/spec.js';
import type { Step } from '../log/steps.js';

export interface DiffSide extends Pick<RunReport, 'id' | 'status' | 'text' | 'error' | 'usage'> {
  steps: number;
}

export interface RunDiff {
  a: DiffSide;
  b: DiffSide;
  /** In the agents as the runs last described them. */
  setUp: Difference[];
  /** The first step that was compared. It is 1 unless retention has deleted earlier ones. */
  fromStep: number;
  /** The first step that differs or that only one run has, and how. Absent if there is none. */
  parting?: { step: number; differences: Difference[] };
}

interface Read {
  side: DiffSide;
  steps: Map<number, Step>;
  /** The step after those that it knows only from an inherited context, which lacks their messages. */
  fromStep: number;
  spec?: AgentSpec;
}

export async function diffRuns(first: RunReader, second: RunReader): Promise<RunDiff> {
  const [a, b] = await Promise.all([read(first), read(second)]);
  const fromStep = Math.max(a.fromStep, b.fromStep);
  const diff = { a: a.side, b: b.side, setUp: a.spec && b.spec ? differencesInSetUp(a.spec, b.spec) : [], fromStep };
  for (let step = fromStep; step <= Math.max(a.side.steps, b.side.steps); step++) {
    const differences = differencesInStep(a.steps.get(step), b.steps.get(step));
    if (differences.length > 0) return { ...diff, parting: { step, differences } };
  }
  return diff;
}

async function read(reader: RunReader): Promise<Read> {
  const { current, ending } = await reader.snapshot();
  const lineage = await reader.lineage(current);
  const log = joinLogs(lineage);
  const { id, status, text, error, usage, steps } = buildReport(reader.id, log, ending, 0);
  const state = fold(toEntries(log));
  return {
    side: { id, status, text, error, usage, steps: state.step },
    steps: new Map(steps.map((step) => [step.step, step])),
    fromStep: (lineage[0]?.inheritedStep ?? 0) + 1,
    spec: state.spec,
  };
}
