import type { RunEvent } from '../client/index.js';
import { brief } from '../common/text.js';
import { dollars } from '../log/prices.js';
import { WORKER_DIED } from '../log/protocol.js';
import { endLine, note, notePiece } from './output.js';
import { describeContent, when } from './words.js';

const LINE = 200;

/** Shows a run's events as progress. Approvals, chat input and the run's end are handled in follow.ts. */
export class EventView {
  /** This is the text of the latest answer that was shown. */
  answer: string | undefined;
  #text = '';
  #previous: RunEvent['type'] | undefined;

  show(event: RunEvent): void {
    if (event.type !== this.#previous) endLine();
    this.#previous = event.type;
    switch (event.type) {
      case 'text':
        this.#text += event.text;
        return notePiece(event.text);
      case 'thinking':
        return notePiece(event.text, 'dim');
      case 'discard':
        this.#text = '';
        return note('! That reply was broken off. It does not count.', 'yellow');
      case 'step':
        return this.#endStep(event);
      case 'verifying':
        return note('… Verifying the answer.', 'dim');
      case 'verdict':
        return event.reason ? note(`! The answer was refused: ${brief(event.reason, LINE)}`, 'yellow') : undefined;
      case 'retry': {
        // Whether a call runs again is up to the next worker.
        if (event.callId && event.reason === WORKER_DIED)
          return note(`! The worker died during ${event.callId}. Another one takes over.`, 'yellow');
        const time = event.at ? ` at ${when(event.at)}` : '';
        return note(`! Retrying ${event.callId ?? 'the model'}${time}: ${brief(event.reason, LINE)}`, 'yellow');
      }
      case 'call':
        return note(
          `${event.programCallId ? '  ' : ''}→ ${event.name} ${brief(JSON.stringify(event.input), LINE)}`,
          'cyan',
        );
      case 'progress':
        return note(`… ${brief(event.text, LINE)}`, 'dim');
      case 'result': {
        const fate = (['interrupted', 'held', 'replayed', 'reused'] as const).find((flag) => event[flag]);
        const line = `← ${event.name}${fate ? ` was ${fate}` : ''}: ${brief(describeContent(event.result), LINE)}`;
        return note(`${event.programCallId ? '  ' : ''}${line}`, event.isError ? 'red' : 'dim');
      }
      case 'decision':
      case 'answered': {
        const verdict = event.type === 'answered' ? 'answered' : event.approved ? 'approved' : 'rejected';
        return note(
          `${event.callId} ${event.expired ? 'has expired' : `was ${verdict} by ${event.by ?? 'someone'}`}.`,
          'dim',
        );
      }
      case 'sleep':
        return note(`… Sleeping until ${when(event.until)}.`, 'dim');
      case 'batched':
        return note(`… Waiting for a message batch, until ${when(event.until)} at most.`, 'dim');
      case 'subagent':
        return note(`… The ${event.isProgram ? 'program' : 'sub-agent'}'s run is ${event.id}.`, 'dim');
      case 'message':
        return note(`> ${brief(event.text, LINE)}`, 'dim');
      case 'notice':
        return note(`! ${event.text}`, 'yellow');
      case 'rewind':
        return note(`! The run was reset. What follows starts again from step ${event.step}.`, 'yellow');
      default:
        return;
    }
  }

  #endStep({ step, usage, sources, isAnswer }: RunEvent & { type: 'step' }): void {
    if (isAnswer) this.answer = this.#text;
    this.#text = '';
    for (const { url, title = '' } of sources) note(`Source: ${brief(title, 80)} ${brief(url, 2000)}`, 'dim');
    note(`[step ${step}${usage.usd === undefined ? '' : `, ${dollars(usage.usd)} so far`}]`, 'dim');
  }
}
