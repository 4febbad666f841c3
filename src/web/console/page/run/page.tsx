import { useEffect, useState } from 'preact/hooks';
import type { RunReport } from '../../../../client/index.js';
import type { Listed } from '../../listing.js';
import type { RunDetails } from '../../details.js';
import { runPath } from '../api.js';
import { RequestCard } from '../inbox/card.js';
import { Cards } from '../inbox/cards.js';
import { ClearButton } from '../inbox/selection.js';
import { useLoad } from '../load.js';
import { Fold } from '../parts/buttons.js';
import { clock, cost, describeLabels, Facts, ForkNote, RunLink, Status, TemporalLink, Time } from '../parts/facts.js';
import { Loaded, Notices, Problem } from '../parts/states.js';
import { Data, toLine } from '../parts/text.js';
import { route } from '../route.js';
import { CancelButton, ForkDialog, ResumeButton, SendForm, type Spending } from './actions.js';
import { Changes } from './changes.js';
import { Conversation, firstShown, Origin, STEPS_SHOWN } from './conversation.js';
import { Holdups } from './holdups.js';

export function RunPage({ summary }: { summary: Listed }) {
  const path = runPath(summary.id);
  const load = useLoad<RunReport>(`${path}?lastSteps=${STEPS_SHOWN}`, { every: 8000 });
  const details = useLoad<RunDetails>(`${path}/details`, { every: 8000 });
  const reload = () => (load.reload(), details.reload());
  return (
    <Loaded load={load}>
      {(report) => <RunView summary={summary} report={report} details={details.value} reload={reload} />}
    </Loaded>
  );
}

interface ViewProps {
  summary: Listed;
  report: RunReport;
  details?: RunDetails;
  reload: () => void;
}

function RunView({ summary, report, details, reload }: ViewProps) {
  const { id, title, parent, forkOf } = summary;
  const { status, error, workspace, output, steps, interrupted } = report;
  const { beside } = route.value.query;
  // The dialog is not its step's, since that may leave the page while a person types.
  const [forkStep, setForkStep] = useState<number>();
  const isOpen = status === 'running' || status === 'waiting';
  const steering = { path: runPath(id), noun: 'run', onDone: reload } as const;
  const spending = details && toSpending(report, details);
  const canResume = !parent && !isOpen && status !== 'completed';
  const results = steps.at(-1)?.calls.filter(({ result }) => result !== undefined).length;
  return (
    <div class="stack">
      <h1>{toLine(title || steps[0]?.messages?.[0] || 'A run')}</h1>
      <div class="row steering">
        <Status status={status} interrupted={interrupted} />
        <span class="muted preview">{toLine(id, 300)}</span>
        {!parent && isOpen && <CancelButton {...steering} />}
        {canResume && spending && <ResumeButton {...steering} {...spending} />}
      </div>
      <ForkNote forkOf={forkOf} />
      <div class={beside ? 'columns even' : 'columns'}>
        <div class="stack">
          {beside && <h2>This fork</h2>}
          <Problem error={error}>
            {canResume && spending && Object.keys(spending.reached).length > 0 && (
              <ResumeButton label="Raise the limit" {...steering} {...spending} />
            )}
          </Problem>
          {interrupted && <Unknown report={report} />}
          {!parent && <Requests report={report} />}
          <Conversation report={report} writing={details?.writing} onChange={reload} onFork={setForkStep} />
          {output !== undefined && (
            <section class="card stack tight">
              <h2>Output</h2>
              <Data value={output} isProse />
            </section>
          )}
          {workspace && (
            <div class="card">
              <Fold summary="Changes in the workspace">
                <Changes id={id} version={`${status} ${steps.at(-1)?.step} ${results}`} />
              </Fold>
            </div>
          )}
          {!parent && <SendForm {...steering} />}
        </div>
        {beside && <Origin id={beside} from={firstShown(report)} />}
        <aside class="card stack">
          <RunFacts summary={summary} report={report} />
          {isOpen && <Holdups holdups={details?.holdups ?? []} />}
          <Notices notices={report.notices} />
          {report.context !== undefined && (
            <Fold summary="Context">
              <Data value={report.context} />
            </Fold>
          )}
          <div class="row">
            <button onClick={() => setForkStep(0)}>Fork from the start</button>
            <TemporalLink url={details?.url} />
          </div>
        </aside>
      </div>
      {forkStep !== undefined && <ForkDialog id={id} step={forkStep} onClose={() => setForkStep(undefined)} />}
    </div>
  );
}

function toSpending({ error }: RunReport, { spent, limit }: RunDetails): Spending {
  const isReached = (kind: keyof typeof spent) =>
    error?.type === 'BudgetExceeded' && spent[kind] >= (limit[kind] ?? Infinity);
  return {
    spent,
    reached: { ...(isReached('usd') && { usd: limit.usd }), ...(isReached('steps') && { steps: limit.steps }) },
  };
}

function Unknown({ report: { steps, interrupted = [] } }: { report: RunReport }) {
  const names = new Map(steps.flatMap(({ step, calls }) => calls.map(({ id, name }) => [`${step}:${id}`, name])));
  const calls = interrupted.map((call) => `${toLine(names.get(call) ?? 'a call')} in step ${parseInt(call)}`);
  return (
    <p class="note">
      <strong>Outcome unknown: {calls.join(', ')}.</strong> Such a call was cut off, and may have had its effect. Check
      that before you repeat it.
    </p>
  );
}

function Requests({ report: { id: runId, approvals, awaiting } }: { report: RunReport }) {
  const [cards] = useState(() => new Cards());
  useEffect(() => {
    cards.merge([
      ...approvals.map((approval) => ({ kind: 'approval' as const, runId, ...approval })),
      ...awaiting.map((call) => ({ kind: 'answer' as const, runId, ...call })),
    ]);
  }, [approvals, awaiting]);
  const all = cards.all.value;
  return (
    <>
      {all.map((card) => (
        <RequestCard key={card.key} card={card} cards={cards} />
      ))}
      {all.length > 0 && (
        <div class="row end">
          <ClearButton cards={cards} />
        </div>
      )}
    </>
  );
}

function RunFacts({ summary: { startedAt, parent, batch }, report }: { summary: Listed; report: RunReport }) {
  const { usage, deadline, missedDeadline } = report;
  const facts = {
    Agent: report.agent,
    Cost: cost(usage.usd),
    Saved: usage.savedUsd && cost(usage.savedUsd),
    Steps: report.steps.at(-1)?.step.toLocaleString('en'),
    'Tokens in': usage.inputTokens.toLocaleString('en'),
    'Tokens out': usage.outputTokens.toLocaleString('en'),
    Started: <Time at={startedAt} />,
    Deadline: deadline && `${clock(deadline)}${missedDeadline ? ', missed' : ''}`,
    Parent: parent && <RunLink id={parent} />,
    Batch: batch && <RunLink id={batch} />,
    Workspace: report.workspace?.from,
    Labels: describeLabels(report.labels),
  };
  return <Facts facts={facts} />;
}
