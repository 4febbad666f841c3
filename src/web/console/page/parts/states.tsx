import type { ComponentChildren } from 'preact';
import type { Load } from '../load.js';
import { Text } from './text.js';

/** An error after a first value floats over the page, so that nothing moves. */
export function Loaded<T>({ load, children }: { load: Load<T>; children: (value: T) => ComponentChildren }) {
  const { value, error, reload } = load;
  if (value === undefined && error) return <Problem error={error} retry={reload} />;
  if (value === undefined)
    return (
      <p class="loading" role="status">
        Loading…
      </p>
    );
  return (
    <>
      {children(value)}
      {error && (
        <p class="toast" role="alert">
          This may be out of date. {withoutCommands(error.message)}
        </p>
      )}
    </>
  );
}

/** longhaul's messages name the command or the flag to go on with. Here a button does that. */
const COMMAND_ADVICE = /(?<=^|[.?]\s|\n)[^.\n]*(?:--max-(?:usd|steps)\.|: longhaul [a-z][^\n]*)/g;

export const withoutCommands = (message: string): string => message.replace(COMMAND_ADVICE, '').trim() || message;

interface ProblemProps {
  error?: { type?: string; message: string };
  retry?: () => void;
  /** The button that mends it. */
  children?: ComponentChildren;
}

export function Problem({ error, retry, children }: ProblemProps) {
  if (!error) return null;
  return (
    <div class="note bad" role="alert">
      {error.type && <strong>{error.type}</strong>}
      <Text>{withoutCommands(error.message)}</Text>
      {retry && <button onClick={retry}>Try again</button>}
      {children}
    </div>
  );
}

export const Empty = ({ title, children }: { title: string; children: ComponentChildren }) => (
  <div class="empty">
    <h2>{title}</h2>
    <p>{children}</p>
  </div>
);

export const Notices = ({ notices = [] }: { notices?: string[] }) => (
  <>
    {notices.map((notice) => (
      <div class="note">
        <Text>{notice}</Text>
      </div>
    ))}
  </>
);
