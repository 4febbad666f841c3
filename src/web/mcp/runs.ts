/** One caller's runs, through the client. Every error that leaves here is fit for that caller. */
import type { Approval, AwaitedCall, Longhaul, RunHandle, RunReport, RunSummary } from '../../client/index.js';
import { UsageError } from '../../common/errors.js';
import { findRun, findSummary, nameOf } from '../caller.js';
import { toHttpError, toOperatorError } from '../errors.js';
import { unlessOutage } from '../outage.js';
import { redactError } from '../redact.js';
import { checkMayDecideOn, mayDecide } from '../rights.js';
import type { Host, ServedAgent } from './host.js';

const WAIT_MS = 10_000;

export type Request = Approval | AwaitedCall;

type Known = Pick<RunSummary, 'id' | 'startedAt' | 'endedAt' | 'parent'>;

export interface Standing extends Known, Pick<RunReport, 'status' | 'text' | 'output' | 'error' | 'interrupted'> {
  /** All that it waits for, and those of them that this caller's user can be asked. */
  requests: Request[];
  askable: Request[];
  lacksWorker?: boolean;
}

export const isQuestion = (request: Request): boolean => !('reason' in request) && request.tool === 'ask_user';

const isOpen = ({ status }: Standing) => status === 'running' || status === 'waiting';

export class Runs {
  #hasCalledWorker = false;

  constructor(readonly host: Host) {}

  async start({ name, definition, refusal }: ServedAgent, prompt: string): Promise<string> {
    if (refusal) throw new UsageError(refusal);
    const { labels, context } = this.host.caller;
    const options = { labels, context, budget: this.host.budget };
    return (await this.#act('launch', (client) => client.start(definition ?? name, prompt, options))).id;
  }

  /** Only the first look starts a missing worker, so that polling does not undo `longhaul down`. */
  async look(id: string): Promise<Standing> {
    const standing = await this.#use(async (client) => {
      const summary = await findSummary(client, this.host.caller, id);
      if (summary.unreadable) throw new Error(summary.unreadable);
      // Most polls find a run at work, and need none of its history.
      const report = summary.status === 'running' ? undefined : await client.get(id).report({ lastSteps: 0 });
      return this.#toStanding(summary, report);
    });
    if (isOpen(standing) && !this.#hasCalledWorker) await this.#needWorker('keep');
    return standing;
  }

  /** Gives the run some seconds to end or to need a person. The signal ends the wait, and never the run. */
  async wait(id: string, left: AbortSignal): Promise<Standing> {
    const standing = await this.look(id);
    if (isOpen(standing)) await this.#needWorker('keep');
    if (standing.status !== 'running') return standing;
    const timeout = AbortSignal.timeout(this.host.waitMs ?? WAIT_MS);
    return this.#use(async (client) => {
      const run = client.get(id);
      try {
        return this.#toStanding(standing, await run.wait({ lastSteps: 0, signal: AbortSignal.any([left, timeout]) }));
      } catch (error) {
        if (left.aborted) return standing;
        if (!timeout.aborted) throw error;
        return { ...standing, lacksWorker: (await run.holdups()).some(({ type }) => type === 'noWorker') };
      }
    });
  }

  async cancel(id: string): Promise<void> {
    if (!isOpen(await this.look(id))) return;
    await this.#act('keep', async (client) => (await findRun(client, this.host.caller, id)).cancel());
  }

  async decide(id: string, { callId }: Request, decide: (run: RunHandle, by: string) => Promise<void>): Promise<void> {
    const { caller } = this.host;
    await this.#act('keep', async (client) => {
      const run = await findRun(client, caller, id);
      await checkMayDecideOn(client.temporal, caller, id, callId);
      await decide(run, nameOf(caller));
    });
  }

  #toStanding({ id, startedAt, endedAt, parent }: Known, report?: RunReport): Standing {
    const { status = 'running', text, output, interrupted, approvals = [], awaiting = [] } = report ?? {};
    // A sub-agent's requests are decided on its top run. Other external calls are for code to answer.
    const forPeople = parent ? [] : [...approvals, ...awaiting.filter(isQuestion)];
    const askable = forPeople.filter((request) => mayDecide(this.host.caller, request));
    const requests = [...approvals, ...awaiting];
    const error = this.host.isOperator ? report?.error : redactError(report?.error);
    return { id, startedAt, endedAt, parent, status, text, output, error, interrupted, requests, askable };
  }

  async #needWorker(mode: 'keep' | 'launch'): Promise<void> {
    await this.host.needWorker?.(mode).catch((error: unknown) => this.#refuse(error));
    this.#hasCalledWorker = true;
  }

  async #act<T>(mode: 'keep' | 'launch', work: (client: Longhaul) => Promise<T>): Promise<T> {
    await this.#needWorker(mode);
    return this.#use(work, true);
  }

  #use<T>(work: (client: Longhaul) => Promise<T>, isAction = false): Promise<T> {
    return this.host
      .connect()
      .then((client) => unlessOutage(client.temporal, () => work(client), { isAction }))
      .catch((error: unknown) => this.#refuse(error));
  }

  #refuse(error: unknown): never {
    throw this.host.isOperator ? toOperatorError(error) : toHttpError(error);
  }
}
