import type { Caller } from '../caller.js';
import type { Services } from '../services.js';
import { toChatId } from './ids.js';

const PAGE = 200;

/** The caller's chats, latest first. If there may be more, `cursor` goes on after these. */
export async function listChats(services: Services, caller: Caller, { limit = 50, cursor = '' }) {
  const chats: { id: string; title: string; updatedAt: string }[] = [];
  const sorted = () => chats.toSorted((a, b) => b.updatedAt.localeCompare(a.updatedAt));
  const filter = { labels: caller.labels, kind: 'run', experiments: false, limit: PAGE } as const;
  // A caller may have runs that are no chats, so one page need not be enough.
  for (let hasMore = true; hasMore;) {
    const runs = await services.client.list({ ...filter, cursor: cursor || undefined });
    for (const run of runs) {
      const id = toChatId(services, caller, run);
      if (id && chats.length === limit) return { chats: sorted(), cursor };
      if (id) chats.push({ id, title: run.title ?? '', updatedAt: run.endedAt ?? run.startedAt });
      cursor = run.cursor;
    }
    hasMore = runs.length === PAGE;
  }
  return { chats: sorted() };
}
