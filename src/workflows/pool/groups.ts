/** Which requests share a message batch. */
import type { RequestKind, Ticket } from '../../log/pool.js';

/** Far below the API's limits: a worker holds a message batch in memory, and a workflow takes 10,000 signals. */
export const MAX_SIZE = { requests: 2000, bytes: 64e6 };
/** A message batch is cancelled at the earliest end among its requests. Each still gets this share of its wait. */
const KEPT_SHARE = 0.8;

export interface PoolRequest {
  kind: RequestKind;
  ticket: Ticket;
}

export interface Group {
  kind: RequestKind;
  tickets: Ticket[];
  bytes: number;
  /** A request that cannot wait until then would cut the others short. */
  atLeastUntil: number;
}

/** As few message batches as will hold these requests. */
export function toGroups(requests: PoolRequest[], now: number): Group[] {
  const groups: Group[] = [];
  const open = new Map<string, Group>();
  for (const { kind, ticket } of requests.toSorted((a, b) => b.ticket.until - a.ticket.until)) {
    const key = JSON.stringify(kind);
    let group = open.get(key);
    if (!group || !fits(ticket, group)) {
      const atLeastUntil = ticket.until > now ? now + KEPT_SHARE * (ticket.until - now) : -Infinity;
      open.set(key, (group = { kind, tickets: [], bytes: 0, atLeastUntil }));
      groups.push(group);
    }
    group.tickets.push(ticket);
    group.bytes += ticket.bytes;
  }
  return groups;
}

const fits = ({ bytes, until }: Ticket, group: Group) =>
  group.tickets.length < MAX_SIZE.requests && group.bytes + bytes <= MAX_SIZE.bytes && until >= group.atLeastUntil;
