import { signal } from '@preact/signals';
import { tryToken } from './token.js';

type Query = Record<string, string | number | undefined>;

// A page's content comes later than its address, so the browser would scroll too early.
history.scrollRestoration = 'manual';

export const route = signal(readAddress());
addEventListener('hashchange', () => (route.value = readAddress()));

/** Also takes the token out of the address, so that a copied link gives no access. */
function readAddress() {
  const [, path = '', search] = /^#?(\/[^?]*)?\??(.*)/.exec(location.hash) ?? [];
  const { token, ...query }: Record<string, string | undefined> = Object.fromEntries(new URLSearchParams(search));
  if (token) {
    tryToken(token);
    history.replaceState(null, '', `#${path || '/'}${toSearch(query)}`);
  }
  const [, page = '', ...id] = path.split('/');
  return { path, page: page || 'inbox', id: decode(id.join('/')), query };
}

function decode(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

export function toSearch(query: Query): string {
  const filled = Object.entries(query).flatMap(([name, value]) => (value ? [[name, String(value)]] : []));
  return filled.length > 0 ? `?${new URLSearchParams(filled).toString()}` : '';
}

/** A batch has the same kind of link as a run. */
export const linkTo = (id: string, query: Query = {}): string => `#/runs/${encodeURIComponent(id)}${toSearch(query)}`;

/** Filters and pages live in the address, so that they survive a reload. */
export function setQuery(changes: Query): void {
  const { path, query } = route.value;
  history.replaceState(null, '', `#${path || '/'}${toSearch({ ...query, ...changes })}`);
  route.value = readAddress();
}
