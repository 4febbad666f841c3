/** Which requests share a message batch. */
import type { RequestKind } from '../log/pool.js';
import type { Ticket } from './protocol.js';

/** Far below the API's limits, because a worker holds a message batch in memory. */
export const MAX_SIZE = { requests: 2000, bytes: 64e6 };
/** A message batch is cancelled at the earliest end among its requests. Each still gets this share of its wait. */
const KEPT_SHARE = 0.8;

export interface Group<Member> {
  kind: RequestKind;
  members: Member[];
  bytes: number;
  until: number;
  /** A request that cannot wait until then would cut the others short. */
  atLeastUntil: number;
}

/** As few message batches as will hold these requests. */
export function toGroups<Member extends { request: Ticket }>(members: Member[], now: number): Group<Member>[] {
  const groups: Group<Member>[] = [];
  const open = new Map<string, Group<Member>>();
  for (const member of members.toSorted((a, b) => b.request.until - a.request.until)) {
    const { kind, until, bytes } = member.request;
    const key = JSON.stringify(kind);
    let group = open.get(key);
    if (!group || !fits(member.request, group)) {
      group = { kind, members: [], bytes: 0, until, atLeastUntil: now + KEPT_SHARE * (until - now) };
      open.set(key, group);
      groups.push(group);
    }
    group.members.push(member);
    group.bytes += bytes;
    group.until = until;
  }
  return groups;
}

const fits = ({ bytes, until }: Ticket, group: Group<unknown>) =>
  group.members.length < MAX_SIZE.requests && group.bytes + bytes <= MAX_SIZE.bytes && until >= group.atLeastUntil;
