/** The morning after: what failed and why, which tools erred, and where the money went. */
import type { RunError } from '../../common/errors.js';
import type { SwitchCause } from '../../log/spec.js';
import { addTally, readCosts, readSwitches, readToolErrors, type Tally } from '../../log/tally.js';
import type { SurveyedRow } from './results.js';

const MAX_MESSAGES = 1000;

export interface Triage {
  /** The commonest first. Messages that differ only in their numbers count as one. `example` is a run's id. */
  failures: (RunError & { count: number; example: string })[];
  /** `completed` of the `runs` that it erred in have completed all the same. */
  toolErrors: { tool: string; count: number; runs: number; completed: number; example: string }[];
  /** In how many `runs` another model took over, and why. */
  switches: { model: string; cause: SwitchCause; runs: number; example: string }[];
  costs: { agent: string; model: string; usd: number }[];
  /** The batch has too many open runs to read them all, so those are left out. */
  onlyEnded?: true;
}

export async function triage(pages: AsyncIterable<SurveyedRow[]>): Promise<Triage> {
  const failures = new Map<string, Triage['failures'][number]>();
  const toolErrors = new Map<string, Triage['toolErrors'][number]>();
  const switches = new Map<string, Triage['switches'][number]>();
  let total: Tally = {};
  for await (const rows of pages) {
    for (const { item, run } of rows) {
      if (!run) continue;
      total = addTally(total, run.tally);
      if (run.error) {
        const cause = toCause(run.error, failures);
        const group = failures.get(cause) ?? { ...run.error, count: 0, example: item.id };
        failures.set(cause, { ...group, count: group.count + 1 });
      }
      for (const each of readSwitches(run.tally)) {
        const group = switches.get(JSON.stringify(each)) ?? { ...each, runs: 0, example: item.id };
        switches.set(JSON.stringify(each), { ...group, runs: group.runs + 1 });
      }
      for (const { tool, count } of readToolErrors(run.tally)) {
        const group = toolErrors.get(tool) ?? { tool, count: 0, runs: 0, completed: 0, example: item.id };
        const completed = group.completed + Number(run.status === 'completed');
        toolErrors.set(tool, { ...group, count: group.count + count, runs: group.runs + 1, completed });
      }
    }
  }
  const byCount = (a: { count: number }, b: { count: number }) => b.count - a.count;
  return {
    failures: [...failures.values()].toSorted(byCount),
    toolErrors: [...toolErrors.values()].toSorted(byCount),
    switches: [...switches.values()].toSorted((a, b) => b.runs - a.runs),
    costs: readCosts(total).toSorted((a, b) => b.usd - a.usd),
  };
}

function toCause({ type, message }: RunError, known: Map<string, unknown>): string {
  const cause = `${type} ${message.replace(/[\w-]*\d[\w.,-]*/g, '#')}`;
  return known.has(cause) || known.size < MAX_MESSAGES ? cause : type;
}
