import type { ComponentChildren } from 'preact';
import type { Holdup } from '../../../../client/index.js';
import { post } from '../api.js';
import { ActionButton } from '../parts/buttons.js';
import { RunLink, Time } from '../parts/facts.js';
import { withoutCommands } from '../parts/states.js';
import { toLine } from '../parts/text.js';

const TROUBLES: Holdup['type'][] = ['noWorker', 'workerFails', 'retry'];

export const Holdups = ({ holdups }: { holdups: Holdup[] }) => (
  <>
    {holdups.map((holdup) => (
      <div class={TROUBLES.includes(holdup.type) ? 'note' : 'note calm'}>{describe(holdup)}</div>
    ))}
  </>
);

function describe(holdup: Holdup): ComponentChildren {
  switch (holdup.type) {
    case 'noWorker':
      return (
        <>
          No worker is running, so the run does not move.{' '}
          <ActionButton label="Start a worker" act={() => post('worker')} />
        </>
      );
    case 'workerFails':
      return `The worker cannot take the run further (attempt ${holdup.attempt}). Its log says why.`;
    case 'retry':
      return (
        <>
          Attempt {holdup.attempt} of {holdup.callId ?? 'the model'} is due <Time at={holdup.at} />. Last error:{' '}
          {toLine(holdup.reason, 500)}
        </>
      );
    case 'sleep':
      return (
        <>
          Sleeping. It wakes <Time at={holdup.until} />.
        </>
      );
    case 'approval':
      return 'Waiting for an approval.';
    case 'answer':
      return 'Waiting for an answer.';
    case 'message':
      return 'Waiting for the next message.';
    case 'subagent':
      return (
        <>
          The {holdup.isProgram ? 'program' : 'sub-agent'} <RunLink id={holdup.id} />{' '}
          {holdup.error ? `has failed: ${toLine(withoutCommands(holdup.error.message), 500)}` : 'has not ended yet.'}
        </>
      );
    case 'batch':
      return (
        <>
          Waiting for its turn in <RunLink id={holdup.id} />.
        </>
      );
    case 'model':
      return 'Waiting for the model.';
    case 'verify':
      return 'The answer is being verified.';
    case 'messageBatch':
      return (
        <>
          Waiting for a message batch, which ends <Time at={holdup.until} /> at the latest.
          {holdup.problem && ` The last look at it failed: ${holdup.problem}`}
        </>
      );
    case 'rateLimit':
      if (!holdup.until) return "Waiting for the API's rate limit.";
      return (
        <>
          Waiting for the rate limit of {toLine(holdup.tool)}. The call has its turn <Time at={holdup.until} />.
        </>
      );
    case 'tool':
      return `Waiting for a call${holdup.progress ? `: ${toLine(holdup.progress, 500)}` : '.'}`;
  }
}
