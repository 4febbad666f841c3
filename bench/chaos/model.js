// The chaos run's model. It follows the plan, and keeps the bill.
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { text, textOf, thinking, toolCall } from '../../dist/testing/index.js';
import { countSteps } from './plan.js';
import { USAGE } from './prices.js';

/** With this much text and this pause after each event, a reply streams for about a second. */
const NARRATION = 'Let me see what comes next. '.repeat(8);
const EVENT_MS = 35;

const locate = ({ messages }) => ({ name: textOf(messages[0].content), step: (messages.length + 1) / 2 });

/** Gives the bill, which grows by `{ name, step, route, isRepeat, isAlsoBatched }` with each answer. */
export function playModel({ model, env }, plan) {
  const bill = [];
  const latestStep = new Map();

  /** A step's calls begin only once its reply is stored. Until then a kill may lose the reply, even a whole one. */
  const hasBegunCalls = (name, step) => readFileSync(env.EFFECTS_FILE).includes(`"${name} ${step} `);

  const isInOpenBatch = (name, step) =>
    model.batches
      .filter(({ status, isCancelled }) => status !== 'ended' && !isCancelled)
      .flatMap(({ requests }) => requests.map(({ params }) => locate(params)))
      .some((request) => request.name === name && request.step === step);

  model.batchMs = 1000;
  model.play(async (request, _index, { batched }) => {
    const { name, step } = locate(request);
    const latest = latestStep.get(name) ?? 0;
    latestStep.set(name, Math.max(step, latest));
    bill.push({
      name,
      step,
      route: batched ? 'batched' : 'live',
      isRepeat: step < latest || (step === latest && hasBegunCalls(name, step)),
      isAlsoBatched: !batched && isInOpenBatch(name, step),
    });
    if (!batched) await sleep(200 * plan.random(`${name} ${step}`));
    const content =
      step > countSteps(name)
        ? [thinking(NARRATION), text(`${name} is done`)]
        : [thinking(), text(NARRATION), ...plan.listCalls(name, step).map((call) => toolCall(...call))];
    return { content, delayMs: EVENT_MS, usage: USAGE };
  });
  return bill;
}
