import { count } from '../../../../common/text.js';
import { describeCause } from '../../../../log/models.js';
import type { Failures as Triage } from '../../failures.js';
import { type Refresh, useLoad } from '../load.js';
import { cost, RunLink } from '../parts/facts.js';
import { Loaded, withoutCommands } from '../parts/states.js';
import { Table } from '../parts/table.js';
import { toLine } from '../parts/text.js';

export function Failures({ path, ...refresh }: Refresh & { path: string }) {
  return (
    <Loaded load={useLoad<Triage>(`${path}/triage`, refresh)}>
      {({ failures, toolErrors, switches, costs, onlyEnded }) => {
        const causes = [
          ...failures.map(({ type, message, count: runs, example }) => ({
            title: type,
            details: [withoutCommands(message)],
            runs,
            example,
          })),
          ...toolErrors.map(({ tool, count: errors, runs, completed, example, messages }) => ({
            title: `The tool ${tool}`,
            details: [...messages, `${count(errors, 'error')}. Of these runs, ${completed} completed all the same.`],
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
                  {({ title, details, runs, example }) => [
                    <span class="name">
                      {toLine(title)}
                      {details.map((detail) => (
                        <small>{toLine(detail, 400)}</small>
                      ))}
                    </span>,
                    runs.toLocaleString('en'),
                    <RunLink id={example} />,
                  ]}
                </Table>
              </section>
            )}
            {switches.map(({ runs, model, cause, example }) => (
              <p class="muted">
                {count(runs, 'run')} went to {toLine(model)}, because {describeCause(cause)}, as{' '}
                <RunLink id={example} /> did.
              </p>
            ))}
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
