/** A batch lends each of its runs a turn: a place among those at work, and a part of the budget. */
import { condition, defineSignal, setCurrentDetails, setHandler } from '@temporalio/workflow';
import { pendingRequests } from '../log/approvals.js';
import { samePlace } from '../log/entries.js';
import type { Signals } from '../log/protocol.js';
import type { Run } from '../workflows/run.js';
import { schedule } from '../workflows/schedule.js';
import { tellBatch } from '../workflows/status.js';
import { isFormat2 } from '../workflows/upgrade.js';

const NOTHING = { usd: 0 };

/** Gives the batch's reason, if it refuses. Calls that ask together share one question. */
export function askForTurn(run: Run): Promise<string | undefined> {
  return (run.askingForTurn ??= ask(run).finally(() => (run.askingForTurn = undefined)));
}

async function ask(run: Run): Promise<string | undefined> {
  let answer: Signals['allowance'] | undefined;
  setHandler(defineSignal<[Signals['allowance']]>('allowance'), (given) => void (answer = given));
  // One that came before the question is stale.
  answer = undefined as typeof answer;
  setCurrentDetails('Waiting for a turn in its batch');
  let isHeard = await tellBatch(run, { status: 'asking' });
  // A batch that has ended still holds the budget, so it is opened again to lend what is left.
  while (!isHeard && isFormat2() && (await reopenBatch(run))) isHeard = await tellBatch(run, { status: 'asking' });
  if (isHeard) await condition(() => answer !== undefined);
  answer ??= { refused: 'It is gone. Give this run a budget of its own with --max-usd.' };
  run.allowance = 'usd' in answer ? answer : NOTHING;
  return 'usd' in answer ? undefined : answer.refused;
}

const reopenBatch = ({ id, input: { batch = '' } }: Run) =>
  schedule('reopenBatch', { batch, id }, 'Open its batch again');

/** Waits until `isOver`, and hands the turn back whenever all of the run's calls wait for a person. */
export async function waitAside(run: Run, isOver: () => boolean): Promise<void> {
  for (;;) {
    await condition(() => isOver() || (hasTurn(run) && isIdle(run)));
    if (isOver()) return;
    // A sub-agent's share came out of that turn, so it has to go back to its parent for another.
    if (run.input.parent) run.allowance = NOTHING;
    else await tellBatch(run, { status: 'waiting' });
  }
}

const hasTurn = ({ input, allowance }: Run) =>
  input.batch ? allowance !== undefined : input.parent?.inBatch === true && allowance !== NOTHING;

const isIdle = ({ answering, state }: Run) =>
  [...answering].every(
    (call) => call.phase?.type === 'sleep' || pendingRequests(state).some((request) => samePlace(request, call)),
  );
