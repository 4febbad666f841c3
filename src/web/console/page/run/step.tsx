import type { ComponentChildren } from 'preact';
import type { Call, Decision, RunReport, Step } from '../../../../client/index.js';
import { duration } from '../../../../common/text.js';
import type { ResultContent } from '../../../../log/content.js';
import { runPath } from '../api.js';
import { useLoad } from '../load.js';
import { Fold } from '../parts/buttons.js';
import { Badge, cost, RunLink, Time } from '../parts/facts.js';
import { Loaded, Notices } from '../parts/states.js';
import { Content, Data, Text, toLine } from '../parts/text.js';

export const Messages = ({ messages = [] }: { messages?: string[] }) => (
  <>
    {messages.map((message) => (
      <div class="message">
        <Text>{message}</Text>
      </div>
    ))}
  </>
);

export function StepView({ id, step, children }: { id: string; step: Step; children?: ComponentChildren }) {
  const { text, calls, sources = [], verdict, warning, usd, durationMs } = step;
  const facts = [
    `Step ${step.step}`,
    usd !== undefined && cost(usd),
    durationMs && duration(durationMs),
    step.batched && 'batched',
  ];
  return (
    <>
      <Messages messages={step.messages} />
      <section class="step stack tight" aria-label={`Step ${step.step}`}>
        <header class="row muted">
          <span class="grow">{facts.filter(Boolean).join(' · ')}</span>
          {children}
        </header>
        {text && <Text>{text}</Text>}
        {sources.map(({ title, url }) => (
          <p class="muted">
            Source: {toLine(title)} {toLine(url, 2000)}
          </p>
        ))}
        {calls.map((call) => (
          <CallView id={id} step={step.step} call={call} />
        ))}
        {verdict && !verdict.accepted && <Notices notices={[`The answer was refused: ${verdict.reason}`]} />}
        {warning && <Notices notices={[`The model is told: ${warning}`]} />}
      </section>
    </>
  );
}

export function LastSteps({ id, count, every }: { id: string; count: number; every?: number }) {
  return (
    <Loaded load={useLoad<RunReport>(`${runPath(id)}?lastSteps=${count}`, { every })}>
      {({ steps }) => (
        <>
          {steps[0]?.step !== 1 && (
            <p class="muted">
              The rest is in <RunLink id={id} />.
            </p>
          )}
          {steps.map((step) => (
            <StepView key={step.step} id={id} step={step} />
          ))}
        </>
      )}
    </Loaded>
  );
}

function CallView({ id, step, call }: { id: string; step: number; call: Call }) {
  const { name, input, approvedInput, result, subagent, thrown, decisions = [], durationMs, attempts } = call;
  const flag = (['interrupted', 'held', 'replayed'] as const).find((each) => call[each]);
  const fate = flag ?? (result === undefined ? 'open' : call.isError && 'failed');
  const summary = (
    <>
      <span class="tool">{toLine(name)}</span>
      <span class="preview">{toLine(approvedInput ?? input)}</span>
      {fate ? <Badge status={fate} /> : !!durationMs && <span class="muted">{duration(durationMs)}</span>}
    </>
  );
  return (
    <div class="call">
      <Fold summary={summary} isOpen={Array.isArray(result) && result.some(({ type }) => type === 'image')}>
        <Data value={input} />
        {approvedInput !== undefined && (
          <>
            <h3>What ran instead</h3>
            <Data value={approvedInput} />
          </>
        )}
        {decisions.map((decision) => (
          <p class="muted">
            {describeDecision(decision)} <Time at={decision.at} />
          </p>
        ))}
        {subagent && (
          <Fold summary="The sub-agent's steps">
            <LastSteps id={subagent} count={10} every={result === undefined ? 3000 : undefined} />
          </Fold>
        )}
        {result !== undefined && (
          <>
            <h3>Result{attempts && `, after ${attempts} attempts`}</h3>
            <Content content={result} />
            {thrown && <Data value={thrown} />}
            <Fold summary="The whole result">
              <WholeResult id={id} call={`${step}:${call.id}`} />
            </Fold>
          </>
        )}
      </Fold>
      {subagent && (
        <p class="muted">
          Sub-agent <RunLink id={subagent} />
        </p>
      )}
    </div>
  );
}

function describeDecision({ approved, expired, by = 'someone', reason }: Decision): string {
  return expired
    ? 'Expired'
    : `${approved ? 'Approved' : 'Rejected'} by ${toLine(by)}${reason ? ` (${toLine(reason, 500)})` : ''}`;
}

function WholeResult({ id, call }: { id: string; call: string }) {
  const load = useLoad<{ result: ResultContent }>(`${runPath(id)}/results/${encodeURIComponent(call)}`);
  return <Loaded load={load}>{({ result }) => <Content content={result} />}</Loaded>;
}
