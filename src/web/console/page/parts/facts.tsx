import type { ComponentChildren } from 'preact';
import { revealAll } from '../../../../common/invisible.js';
import { duration } from '../../../../common/text.js';
import { dollars } from '../../../../log/prices.js';
import { linkTo } from '../route.js';

export const Badge = ({ status }: { status: string }) => <span class={`badge ${status}`}>{status}</span>;

export const RunLink = ({ id }: { id: string }) => <a href={linkTo(id)}>{revealAll(id)}</a>;

export const TemporalLink = ({ url }: { url?: string }) =>
  url ? (
    <a class="button" href={url} target="_blank" rel="noreferrer">
      Temporal UI ↗
    </a>
  ) : null;

export const cost = (usd: number | undefined): string => (usd === undefined ? '–' : dollars(usd));

export const clock = (time: string | number): string =>
  new Date(time).toLocaleString(undefined, { month: 'short', day: 'numeric', hour: 'numeric', minute: '2-digit' });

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
