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
          This may be out of date. {error.message}
        </p>
      )}
    </>
  );
}

export function Problem({ error, retry }: { error?: { type?: string; message: string }; retry?: () => void }) {
  if (!error) return null;
  return (
    <div class="note bad" role="alert">
      {error.type && <strong>{error.type}</strong>}
      <Text>{error.message}</Text>
      {retry && <button onClick={retry}>Try again</button>}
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
