import type { ComponentChildren } from 'preact';
import type { Call, Decision, RunReport, Step } from '../../../../client/index.js';
import { count, duration } from '../../../../common/text.js';
import type { ResultContent } from '../../../../log/content.js';
import { runPath } from '../api.js';
import { useLoad } from '../load.js';
import { Fold } from '../parts/buttons.js';
import { Content } from '../parts/content.js';
import { Badge, cost, RunLink, Time } from '../parts/facts.js';
import { Markdown } from '../parts/markdown.js';
import { Loaded, Notices } from '../parts/states.js';
import { Data, Text, toLine } from '../parts/text.js';
import { Message } from './messages.js';

interface StepProps {
  /** The run's id and status. */
  id: string;
  status: RunReport['status'];
  step: Step;
  children?: ComponentChildren;
}

export function StepView({ id, status, step, children }: StepProps) {
  const { text, thinking, messages = [], calls, sources = [], verdict, warning, usd, durationMs } = step;
  const facts = [
    `Step ${step.step}`,
    step.model && toLine(step.model),
    usd !== undefined && cost(usd),
    durationMs && duration(durationMs),
    step.batched && 'batched',
  ];
  return (
    <>
      {messages.map((message, index) => (
        <Message id={id} step={step.step} index={index} text={message} />
      ))}
      <section class="step stack tight" aria-label={`Step ${step.step}`}>
        <header class="row muted">
          <span class="grow">{facts.filter(Boolean).join(' · ')}</span>
          {children}
        </header>
        {step.switched && <Notices notices={[step.switched]} />}
        {thinking && (
          <Fold summary="Thinking">
            <div class="muted">
              <Text>{thinking}</Text>
            </div>
          </Fold>
        )}
        {text && <Markdown>{text}</Markdown>}
        {sources.map(({ title, url }) => (
          <p class="muted">
            Source: {toLine(title)} {toLine(url, 2000)}
          </p>
        ))}
        {calls.map((call) => (
          <CallView id={id} status={status} step={step.step} call={call} />
        ))}
        {verdict && !verdict.accepted && <Notices notices={[`The answer was refused: ${verdict.reason}`]} />}
        {warning && <Notices notices={[`The model is told: ${warning}`]} />}
      </section>
    </>
  );
}

export function LastSteps({ id, count: last, every }: { id: string; count: number; every?: number }) {
  return (
    <Loaded load={useLoad<RunReport>(`${runPath(id)}?lastSteps=${last}`, { every })}>
      {({ steps, status }) => (
        <>
          {steps[0]?.step !== 1 && (
            <p class="muted">
              The rest is in <RunLink id={id} />.
            </p>
          )}
          {steps.map((step) => (
            <StepView key={step.step} id={id} status={status} step={step} />
          ))}
        </>
      )}
    </Loaded>
  );
}

/** What sets a call apart from one that simply ran. */
function describeFate(call: Call, status: RunReport['status']): [tone: string, words: string] | undefined {
  const { approved = true, expired } = call.decisions?.at(-1) ?? {};
  if (call.interrupted) return ['interrupted', 'outcome unknown'];
  if (call.held ?? call.replayed) return ['held', call.held ? 'held' : 'replayed'];
  if (call.reused) return ['held', 'reused'];
  if (call.result === undefined) return ['open', status === 'running' || status === 'waiting' ? 'open' : 'unfinished'];
  if (call.deniedBy) return ['rejected', 'denied'];
  if (!approved) return ['rejected', expired ? 'expired' : 'rejected'];
  return call.isError ? ['failed', 'failed'] : undefined;
}

/** A program's calls come without their `step`, since their ids never repeat. */
function CallView({ id, status, step, call }: Pick<StepProps, 'id' | 'status'> & { step?: number; call: Call }) {
  const { name, input, approvedInput, result, subagent, thrown, decisions = [], durationMs, attempts } = call;
  const { changed, deniedBy, rewrittenBy, program } = call;
  const edited = changed ? changed.input : approvedInput;
  const fate = describeFate(call, status);
  const summary = (
    <>
      <span class="tool">{toLine(name)}</span>
      <span class="preview">{toLine(edited ?? input)}</span>
      {edited !== undefined && <Badge status="edited" />}
      {fate ? (
        <Badge status={fate[0]}>{fate[1]}</Badge>
      ) : (
        !!durationMs && <span class="muted">{duration(durationMs)}</span>
      )}
    </>
  );
  return (
    <div class="call">
      <Fold summary={summary} isOpen={Array.isArray(result) && result.some(({ type }) => type === 'image')}>
        <Data value={edited ?? input} was={input} />
        {changed && <p class="muted">The beforeCall of {toLine(changed.by)} changed this input.</p>}
        {deniedBy && <p class="muted">The beforeCall of {toLine(deniedBy)} denied this call.</p>}
        {rewrittenBy && <p class="muted">The afterCall of {toLine(rewrittenBy)} rewrote its result.</p>}
        {decisions.map((decision) => (
          <p class="muted">
            {describeDecision(decision)} <Time at={decision.at} />
          </p>
        ))}
        {subagent && program && (
          <Fold summary={`Its ${count(program.count, 'call')}`} isOpen>
            {program.count > program.calls.length && <p class="muted">These are the latest. Its run has the rest.</p>}
            {program.calls.map((inner) => (
              <CallView key={inner.id} id={subagent} status={status} call={inner} />
            ))}
          </Fold>
        )}
        {subagent && !program && (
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
              <WholeResult id={id} call={step ? `${step}:${call.id}` : call.id} />
            </Fold>
          </>
        )}
      </Fold>
      {subagent && (
        <p class="muted">
          {program ? 'Program' : 'Sub-agent'} <RunLink id={subagent} />
        </p>
      )}
    </div>
  );
}

function describeDecision({ approved, expired, by = 'someone', reason, problem }: Decision): string {
  if (expired) return 'Expired';
  if (problem) return `The tool refused an edit by ${toLine(by)} (${toLine(problem, 500)})`;
  return `${approved ? 'Approved' : 'Rejected'} by ${toLine(by)}${reason ? ` (${toLine(reason, 500)})` : ''}`;
}

function WholeResult({ id, call }: { id: string; call: string }) {
  const load = useLoad<{ result: ResultContent }>(`${runPath(id)}/results/${encodeURIComponent(call)}`);
  return <Loaded load={load}>{({ result }) => <Content content={result} />}</Loaded>;
}
