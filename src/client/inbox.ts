import { LRUCache } from 'lru-cache';
import pLimit from 'p-limit';
import { checkOptions, is } from '../common/options.js';
import { describe, executionId, isTransient } from '../history/live.js';
import type { Approval, AwaitedCall } from '../log/report.js';
import type { Link } from './link.js';
import { listRuns, type RunSummary } from './list.js';
import { RunHandle } from './run-handle.js';

type Request = ({ kind: 'approval' } & Approval) | ({ kind: 'answer' } & AwaitedCall);

export type InboxRequest = Request & { runId: string; title?: string; agent?: string; batch?: string };

interface Known {
  requests: Request[];
  /** The run's summary and the length of its history, when it was last looked at. */
  listed: string;
  history: string;
  at: number;
}

const MAX_REQUESTS = 500;
/** Repeated reads look at no more than about 50 unchanged runs a second. */
const TRUST_MS_PER_RUN = 20;

/** All that waits for a person. It remembers what it has read, so that it can be polled. */
export class Inbox {
  readonly #link: Link;
  readonly #known = new LRUCache<string, Known>({ max: 4 * MAX_REQUESTS });

  constructor(link: Link) {
    this.#link = link;
  }

  /** Oldest first. `unreadable` has the ids of open runs that cannot be read. */
  async read(options: { batch?: string } = {}) {
    checkOptions('inbox.read()', options, { batch: is.string });
    const listed = await listRuns(this.#link, { ...options, status: 'waiting', limit: Infinity });
    const waiting = listed.filter(({ kind, waiting }) => kind === 'run' && waiting !== 'message').toReversed();
    const runs = waiting.slice(0, MAX_REQUESTS);
    const unreadable: string[] = [];
    const found = await pLimit(8).map(runs, async (run): Promise<InboxRequest[]> => {
      const origin = { runId: run.id, title: run.title, agent: run.agent, batch: run.batch };
      try {
        return (await this.#readRun(run, runs.length * TRUST_MS_PER_RUN)).map((each) => ({ ...each, ...origin }));
      } catch (error) {
        if (isTransient(error)) throw error;
        unreadable.push(run.id);
        return [];
      }
    });
    const requests = found.flat().toSorted((a, b) => a.since.localeCompare(b.since));
    return {
      requests: requests.slice(0, MAX_REQUESTS),
      more: Math.max(waiting.length, requests.length) > MAX_REQUESTS,
      ...(unreadable.length > 0 && { unreadable }),
    };
  }

  /** The next read looks at this run again, as it should after a decision. */
  forget(id: string): void {
    this.#known.delete(id);
  }

  async #readRun(run: RunSummary, trustMs: number): Promise<Request[]> {
    const [known, listed, at] = [this.#known.get(run.id), JSON.stringify(run), performance.now()];
    if (known?.listed === listed && at - known.at < trustMs) return known.requests;
    const description = await describe(this.#link.temporal, run.id);
    if (!description) return [];
    const history = `${executionId(description)} ${Number(description.workflowExecutionInfo?.historyLength)}`;
    const requests = known?.history === history ? known.requests : await this.#readRequests(run.id);
    this.#known.set(run.id, { requests, listed, history, at });
    return requests;
  }

  async #readRequests(id: string): Promise<Request[]> {
    const { approvals, awaiting } = await new RunHandle(this.#link, id).report({ lastSteps: 0 });
    return [
      ...approvals.map((approval) => ({ kind: 'approval' as const, ...approval })),
      ...awaiting.map((call) => ({ kind: 'answer' as const, ...call })),
    ];
  }
}
