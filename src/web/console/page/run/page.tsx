import { useEffect, useState } from 'preact/hooks';
import type { Holdup, RunReport, RunSummary } from '../../../../client/index.js';
import { runPath } from '../api.js';
import { RequestCard } from '../inbox/card.js';
import { Cards } from '../inbox/cards.js';
import { ClearButton } from '../inbox/selection.js';
import { useLoad } from '../load.js';
import { Fold } from '../parts/buttons.js';
import { Badge, clock, cost, describeLabels, Facts, RunLink, TemporalLink, Time } from '../parts/facts.js';
import { Loaded, Notices, Problem } from '../parts/states.js';
import { Data, toLine } from '../parts/text.js';
import { route } from '../route.js';
import { CancelOrResume, ForkButton, SendForm } from './actions.js';
import { Changes } from './changes.js';
import { Conversation, STEPS_SHOWN } from './conversation.js';
import { Holdups } from './holdups.js';
import { LastSteps } from './step.js';

export function RunPage({ summary }: { summary: RunSummary }) {
  const { id, title, parent } = summary;
  const path = runPath(id);
  const load = useLoad<RunReport>(`${path}?lastSteps=${STEPS_SHOWN}`, { every: 8000 });
  const details = useLoad<{ holdups: Holdup[]; url?: string }>(`${path}/details`, { every: 8000 });
  const reload = () => (load.reload(), details.reload());
  const { beside } = route.value.query;
  return (
    <Loaded load={load}>
      {(report) => {
        const { status, error, workspace, output } = report;
        const isOpen = status === 'running' || status === 'waiting';
        return (
          <div class="stack">
            <header>
              <h1>{toLine(title || report.steps[0]?.messages?.[0] || 'A run')}</h1>
              <p class="row muted">
                <Badge status={status} /> {toLine(id, 300)}
              </p>
            </header>
            <div class={beside ? 'columns even' : 'columns'}>
              <div class="stack">
                {beside && <h2>This fork</h2>}
                <Problem error={error} />
                {!parent && <Requests report={report} />}
                <Conversation report={report} onChange={reload} />
                {output !== undefined && (
                  <section class="card stack tight">
                    <h2>Output</h2>
                    <Data value={output} />
                  </section>
                )}
                {workspace && (
                  <div class="card">
                    <Fold summary="Changes in the workspace">
                      <Changes key={status} id={id} />
                    </Fold>
                  </div>
                )}
                {!parent && <SendForm path={path} onDone={reload} />}
              </div>
              {beside && (
                <section class="stack" aria-label="Origin">
                  <h2>
                    Its origin, <RunLink id={beside} />
                  </h2>
                  <LastSteps id={beside} count={STEPS_SHOWN} />
                </section>
              )}
              <aside class="card stack">
                <div class="row">
                  {!parent && (
                    <CancelOrResume
                      path={path}
                      onDone={reload}
                      noun="run"
                      canCancel={isOpen}
                      canResume={!isOpen && status !== 'completed'}
                    />
                  )}
                  <ForkButton id={id} step={0} />
                  <TemporalLink url={details.value?.url} />
                </div>
                <RunFacts summary={summary} report={report} />
                {isOpen && <Holdups holdups={details.value?.holdups ?? []} />}
                <Notices notices={report.notices} />
                {report.context !== undefined && (
                  <Fold summary="Context">
                    <Data value={report.context} />
                  </Fold>
                )}
              </aside>
            </div>
          </div>
        );
      }}
    </Loaded>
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

function RunFacts({ summary: { startedAt, parent, batch }, report }: { summary: RunSummary; report: RunReport }) {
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
    'Outcome unknown': report.interrupted?.join(', '),
  };
  return <Facts facts={facts} />;
}
