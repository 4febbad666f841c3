import type { Settled } from '../../requests.js';
import { withoutCommands } from '../parts/states.js';
import { toLine } from '../parts/text.js';
import type { Card } from './cards.js';

export function Outcome({ card }: { card: Card }) {
  const [tone, words] = describe(card);
  return (
    <span role="status" class={`outcome ${tone}`}>
      {words}
    </span>
  );
}

type Words = [tone: string, words: string];

function describe({ sending, end, changed, wasBeaten, error }: Card): Words {
  if (end?.type === 'settled') {
    const [tone, words] = describeDecision(end);
    return wasBeaten ? ['waiting', `${words}. Yours came too late.`] : [tone, words];
  }
  if (end) return ['', `Not decided. ${end.status ? `Its run is ${end.status}.` : 'It no longer waits.'}`];
  if (sending === 'underWay') return ['', 'Sending…'];
  if (sending) return ['waiting', 'Outcome unknown. Finding out…'];
  if (changed) return ['waiting', 'This request has changed.'];
  if (error?.isInconclusive) return ['waiting', 'Your decision has not arrived. It still waits.'];
  return error ? ['failed', withoutCommands(error.message)] : ['', ''];
}

function describeDecision({ approved, by, input, answer, expired, isUnchecked, problem }: Settled): Words {
  const who = by ? ` by ${toLine(by, 60)}` : '';
  if (expired) return ['', 'Expired'];
  if (answer) return ['answered', `Answered${who}: ${toLine(answer.result, 60)}`];
  if (!approved) return ['rejected', `Rejected${who}`];
  if (problem) return ['failed', 'The tool refused the edit, so nothing ran'];
  if (isUnchecked) return ['waiting', `Edited${who}, and not yet taken by the tool`];
  return ['approved', `Approved${input === undefined ? '' : ' with an edit'}${who}`];
}
