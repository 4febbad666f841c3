import { useLayoutEffect } from 'preact/hooks';
import type { RunReport, Step } from '../../../../client/index.js';
import { runPath } from '../api.js';
import { useLoad } from '../load.js';
import { Loaded } from '../parts/states.js';
import { Text } from '../parts/text.js';
import { route, setQuery } from '../route.js';
import { ForkButton } from './actions.js';
import { useLive } from './live.js';
import { Messages, StepView } from './step.js';

export const STEPS_SHOWN = 40;

export function Conversation({ report, onChange }: { report: RunReport; onChange: () => void }) {
  const { id, steps } = report;
  const live = useLive(report, onChange);
  const [latest, last] = [steps[0]?.step ?? 1, steps.at(-1)?.step ?? 0];
  const from = Math.max(1, Math.min(Math.trunc(Number(route.value.query.step)) || latest, latest));
  useScrollAlong(report.status === 'running' && from === latest);
  const turn = (label: string, to: number, isOff: boolean) => (
    <button disabled={isOff} onClick={() => setQuery({ step: to < latest ? Math.max(to, 1) : undefined })}>
      {label}
    </button>
  );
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
      {from < latest ? <EarlierSteps key={from} id={id} from={from} last={last} /> : <Steps id={id} steps={steps} />}
      {from === latest &&
        live.map(({ step, messages, thinking, text }) => (
          <>
            <Messages messages={messages} />
            {(thinking || text) && (
              <section class="step live stack tight" aria-label={`Step ${step}`}>
                <header class="row muted">Step {step} · writing</header>
                {thinking && (
                  <div class="muted">
                    <Text>{thinking}</Text>
                  </div>
                )}
                <Text>{text}</Text>
              </section>
            )}
          </>
        ))}
    </div>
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

const Steps = ({ id, steps }: { id: string; steps: Step[] }) => (
  <>
    {steps.map((step) => (
      <StepView key={step.step} id={id} step={step}>
        <ForkButton id={id} step={step.step} />
      </StepView>
    ))}
  </>
);

/** The count is from the run's end, which may move. Rounding it up lets neighbouring steps share one request. */
function EarlierSteps({ id, from, last }: { id: string; from: number; last: number }) {
  const count = (Math.ceil(last / STEPS_SHOWN) + 1) * STEPS_SHOWN - from;
  return (
    <Loaded load={useLoad<RunReport>(`${runPath(id)}?lastSteps=${count}`)}>
      {({ steps }) => <Steps id={id} steps={steps.filter(({ step }) => step >= from).slice(0, STEPS_SHOWN)} />}
    </Loaded>
  );
}
