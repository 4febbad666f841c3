import type { ComponentChildren } from 'preact';
import { revealAll } from '../../../../common/invisible.js';
import { duration } from '../../../../common/text.js';
import { dollars } from '../../../../log/prices.js';
import type { ForkOf, Listed } from '../../listing.js';
import { linkTo } from '../route.js';

export const Badge = ({ status, children }: { status: string; children?: string }) => (
  <span class={`badge ${status}`}>{children ?? status}</span>
);

interface StatusProps extends Pick<Listed, 'counts' | 'interrupted'> {
  status: string;
}

/** A batch is `completed` once every row has ended, well or not, so that word alone would read as a success. */
export function Status({ status, counts, interrupted }: StatusProps) {
  const troubles = (['failed', 'cancelled'] as const).filter((each) => counts?.[each]);
  const isMarred = status === 'completed' && (troubles.length > 0 || !!interrupted);
  return (
    <span class="badges">
      <Badge status={isMarred ? 'ended' : status} />
      {troubles.map((each) => (
        <Badge status={each}>{`${counts?.[each].toLocaleString('en')} ${each}`}</Badge>
      ))}
      {!!interrupted && <Badge status="interrupted">outcome unknown</Badge>}
    </span>
  );
}

export const FORKS: Record<ForkOf['kind'], string> = { dry: 'Dry fork', guarded: 'Fork', live: 'Live fork' };

export const ForkNote = ({ forkOf }: Pick<Listed, 'forkOf'>) =>
  forkOf ? (
    <p class="note calm">
      <strong>
        {FORKS[forkOf.kind]} of <RunLink id={forkOf.id} />.
      </strong>{' '}
      {forkOf.kind === 'dry' && 'No call with a side effect runs in it, whatever the model says.'}
    </p>
  ) : null;

export const RunLink = ({ id }: { id: string }) => <a href={linkTo(id)}>{revealAll(id)}</a>;

export const TemporalLink = ({ url }: { url?: string }) =>
  url ? (
    <a class="button" href={url} target="_blank" rel="noreferrer">
      Temporal UI ↗
    </a>
  ) : null;

export const cost = (usd: number | undefined): string => (usd === undefined ? '–' : dollars(usd));

const CLOCK = { year: 'numeric', month: 'short', day: 'numeric', hour: 'numeric', minute: '2-digit' } as const;

/** Without a zone, it is the reader's own. */
export const clock = (time: string | number, timeZone?: string): string =>
  new Date(time).toLocaleString(undefined, { ...CLOCK, timeZone, timeZoneName: 'short' });

export function Time({ at }: { at: string }) {
  const ms = Date.parse(at) - Date.now();
  const span = Math.abs(ms) < 100_000 ? 'a moment' : duration(Math.abs(ms));
  return (
    <time dateTime={at} title={new Date(at).toLocaleString()}>
      {ms > 0 ? `in ${span}` : `${span} ago`}
    </time>
  );
}

/** Leaves out the facts that have no value. */
export const Facts = ({ facts }: { facts: Record<string, ComponentChildren> }) => (
  <dl class="facts">
    {Object.entries(facts).map(
      ([name, value]) =>
        !!value && (
          <div>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ),
    )}
  </dl>
);

export const describeLabels = (labels: object = {}): string =>
  revealAll(
    Object.entries(labels)
      .map((pair) => pair.join('='))
      .join(', '),
  );
