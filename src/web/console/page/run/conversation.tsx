import type { ComponentChildren } from 'preact';
import { useLayoutEffect } from 'preact/hooks';
import type { RunReport, Step } from '../../../../client/index.js';
import type { RunDetails } from '../../details.js';
import { runPath } from '../api.js';
import { useLoad } from '../load.js';
import { RunLink } from '../parts/facts.js';
import { Markdown } from '../parts/markdown.js';
import { Loaded } from '../parts/states.js';
import { Text } from '../parts/text.js';
import { route, setQuery } from '../route.js';
import { useLive } from './live.js';
import { Message } from './messages.js';
import { StepView } from './step.js';

export const STEPS_SHOWN = 40;

/** The first step of the page that the address names. */
export function firstShown({ steps }: RunReport): number {
  const latest = steps[0]?.step ?? 1;
  return Math.max(1, Math.min(Math.trunc(Number(route.value.query.step)) || latest, latest));
}

interface ConversationProps extends Pick<RunDetails, 'writing'> {
  report: RunReport;
  onChange: () => void;
  onFork: (step: number) => void;
}

export function Conversation({ report, writing, onChange, onFork }: ConversationProps) {
  const { id, status, steps, unanswered = [] } = report;
  const live = useLive(report, onChange);
  const [latest, last, from] = [steps[0]?.step ?? 1, steps.at(-1)?.step ?? 0, firstShown(report)];
  useScrollAlong(status === 'running' && from === latest);
  const turn = (label: string, to: number, isOff: boolean) => (
    <button disabled={isOff} onClick={() => setQuery({ step: to < latest ? Math.max(to, 1) : undefined })}>
      {label}
    </button>
  );
  const drawStep = (step: Step) => (
    <StepView key={step.step} id={id} step={step} status={status}>
      <button class="quiet" onClick={() => onFork(step.step)}>
        Fork
      </button>
    </StepView>
  );
  // Messages that came in mid-reply are for the step after it.
  const heard = writing?.step === last + 1 ? writing.heard : unanswered.length;
  const messages = unanswered.map((text, index) => {
    const note = index < heard && status === 'running' ? undefined : 'Not answered yet';
    return <Message key={`${last} ${index}`} id={id} step={last + 1} index={index} text={text} note={note} />;
  });
  return (
    <div class="stack">
      {latest > 1 && (
        <nav class="row" aria-label="Pages of steps">
          <span class="muted grow">
            Steps {from}–{Math.min(from + STEPS_SHOWN - 1, last)} of {last.toLocaleString('en')}
          </span>
          {turn('First', 1, from === 1)}
          {turn('Earlier', from - STEPS_SHOWN, from === 1)}
          {turn('Later', from + STEPS_SHOWN, from === latest)}
          {turn('Latest', latest, from === latest)}
        </nav>
      )}
      {from < latest ? (
        <StepsFrom key={from} id={id} from={from} last={last} drawStep={drawStep} />
      ) : (
        <>
          {steps.map(drawStep)}
          {messages.slice(0, heard)}
          {live.map(({ step, thinking, text }) => (
            <section class="step live stack tight" aria-label={`Step ${step}`}>
              <header class="row muted">Step {step} · writing</header>
              {thinking && (
                <div class="muted">
                  <Text>{thinking}</Text>
                </div>
              )}
              <Markdown>{text}</Markdown>
            </section>
          ))}
          {messages.slice(heard)}
        </>
      )}
    </div>
  );
}

/** The same steps as the page of its fork has. */
export function Origin({ id, from }: { id: string; from: number }) {
  return (
    <section class="stack" aria-label="Origin">
      <h2>
        Its origin, <RunLink id={id} />
      </h2>
      <Loaded load={useLoad<RunReport>(`${runPath(id)}?lastSteps=1`)}>
        {({ steps: [{ step: last } = { step: 0 }], status }) => (
          <>
            {from <= last && (
              <StepsFrom
                id={id}
                from={from}
                last={last}
                drawStep={(step) => <StepView key={step.step} id={id} step={step} status={status} />}
              />
            )}
            {(from > last || last >= from + STEPS_SHOWN) && <p class="muted">Its last step is {last}.</p>}
          </>
        )}
      </Loaded>
    </section>
  );
}

/** A reader who has scrolled to the end stays there as the conversation grows. */
function useScrollAlong(isGrowing: boolean): void {
  const page = document.documentElement;
  const isAtEnd = isGrowing && scrollY > 0 && scrollY + innerHeight >= page.scrollHeight - 4;
  useLayoutEffect(() => {
    if (isAtEnd) scrollTo(0, page.scrollHeight);
  });
}

interface StepsProps {
  id: string;
  from: number;
  last: number;
  drawStep: (step: Step) => ComponentChildren;
}

/** The count is from the run's end, which may move. Rounding it up lets neighbouring steps share one request. */
function StepsFrom({ id, from, last, drawStep }: StepsProps) {
  const count = (Math.ceil(last / STEPS_SHOWN) + 1) * STEPS_SHOWN - from;
  return (
    <Loaded load={useLoad<RunReport>(`${runPath(id)}?lastSteps=${count}`)}>
      {({ steps }) => steps.filter(({ step }) => step >= from && step < from + STEPS_SHOWN).map(drawStep)}
    </Loaded>
  );
}
