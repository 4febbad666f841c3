import type { Triage } from '../../../../client/index.js';
import { count } from '../../../../common/text.js';
import { useLoad } from '../load.js';
import { cost, RunLink } from '../parts/facts.js';
import { Loaded } from '../parts/states.js';
import { Table } from '../parts/table.js';
import { toLine } from '../parts/text.js';

export function Failures({ path, every }: { path: string; every?: number }) {
  return (
    <Loaded load={useLoad<Triage>(`${path}/triage`, { every })}>
      {({ failures, toolErrors, costs, onlyEnded }) => {
        const causes = [
          ...failures.map(({ type, message, count: runs, example }) => ({
            title: type,
            detail: message,
            runs,
            example,
          })),
          ...toolErrors.map(({ tool, count: errors, runs, completed, example }) => ({
            title: `The tool ${tool}`,
            detail: `${count(errors, 'error')}. Of these runs, ${completed} completed all the same.`,
            runs,
            example,
          })),
        ];
        return (
          <>
            {causes.length > 0 && (
              <section class="stack">
                <h2>Failures by cause{onlyEnded && ', in the runs that have ended'}</h2>
                <Table name="failures" columns={['Cause', 'Runs', 'Example']} rows={causes}>
                  {({ title, detail, runs, example }) => [
                    <span class="name">
                      {toLine(title)}
                      <small>{toLine(detail, 400)}</small>
                    </span>,
                    runs.toLocaleString('en'),
                    <RunLink id={example} />,
                  ]}
                </Table>
              </section>
            )}
            {costs.length > 1 && (
              <p class="muted">
                {costs.map(({ agent, model, usd }) => `${agent} on ${model}: ${cost(usd)}`).join(' · ')}
              </p>
            )}
          </>
        );
      }}
    </Loaded>
  );
}
