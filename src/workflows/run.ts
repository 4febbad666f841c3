import { setCurrentDetails, workflowInfo } from '@temporalio/workflow';
import { addToSlots, findOwnUsd, type Slots } from '../log/cost.js';
import { apply } from '../log/fold.js';
import { readOutcome } from '../log/migrate.js';
import type { RunInput } from '../log/input.js';
import type { Entry } from '../log/log.js';
import type { Activities, Cursor } from '../log/protocol.js';
import { measure } from '../log/size.js';
import { emptyState, type OpenCall } from '../log/state.js';
import { Followers } from './followers.js';
import { Member } from './member.js';
import { readFailedOutcome, schedule } from './schedule.js';
import { Warnings } from './warnings.js';

const MAX_INLINE_ENTRY = 2000;
/** A name that no worker knows, which makes the worker read the log from history. */
const IN_HISTORY = 'in history';
const MAX_GROWTH = { events: 4000, bytes: 4e6, storedBytes: 16e6 };

/** One execution of a run. It appends entries to the log, and holds the state that follows from them. */
export class Run {
  readonly id = workflowInfo().workflowId;
  readonly state = emptyState();
  readonly member: Member;
  readonly warnings = new Warnings(this);
  /** The open calls that are being answered now. */
  readonly answering = new Set<OpenCall>();
  /** Set when a call fails the run, so that the others stop waiting. */
  failing = false;
  pagesInherited = 0;
  /** What a sub-agent has last told its parent. */
  reported = { usd: 0, seq: 0 };
  /** What this execution has spent itself. */
  readonly cost: Slots = {};
  readonly #followers = new Followers();
  #cursor: Cursor = { turn: 0, added: [] };
  #inherited = { events: 0, bytes: 0 };
  #storedBytes = 0;

  constructor(readonly input: RunInput) {
    this.member = new Member(this);
  }

  append(entry: Entry): void {
    apply(this.state, entry);
    const usd = findOwnUsd(entry);
    if (usd > 0) addToSlots(this.cost, this.state.spec?.model ?? '', Date.now(), usd);
    if (entry.type === 'result') this.#storedBytes += measure(entry.content).bytes;
    if (entry.type === 'message') this.#storedBytes += measure(entry.text).bytes;
    if (entry.type === 'carried') {
      this.pagesInherited++;
      this.#inherited = historySoFar();
    }
    // The other entries track approvals and sub-agents, of which a request knows nothing.
    if ('ref' in entry || ['begun', 'message'].includes(entry.type)) this.#cursor.added.push(toCursorItem(entry));
    // An edited approval is the exception. It is rare, so the worker may read history for it.
    if (entry.type === 'decided' && entry.input !== undefined) this.#cursor.added.push(IN_HISTORY);
  }

  /** Runs an activity and appends its outcome. */
  async perform<
    Name extends Exclude<keyof Activities, 'requestApproval' | 'expireRequest' | 'announceEnd' | 'announceAlert'>,
  >(name: Name, task: Parameters<Activities[Name]>[0], label: string): Promise<void> {
    setCurrentDetails(label);
    const outcome = await schedule(name, { ...task, ...this.#followers.mark }, label).catch(readFailedOutcome);
    if (outcome) this.append(readOutcome(outcome));
  }

  takeCursor(): Cursor {
    const cursor = this.#cursor;
    this.#cursor = { turn: cursor.turn + 1, added: [] };
    return cursor;
  }

  /** Counts growth since the inherited context, which may alone be past Temporal's own suggestion. */
  get isLong(): boolean {
    const { events, bytes } = historySoFar();
    return (
      events - this.#inherited.events > MAX_GROWTH.events ||
      bytes - this.#inherited.bytes > Math.max(MAX_GROWTH.bytes, this.#inherited.bytes / 2) ||
      this.#storedBytes > MAX_GROWTH.storedBytes
    );
  }
}

const historySoFar = () => ({ events: workflowInfo().historyLength, bytes: workflowInfo().historySize });

function toCursorItem(entry: Entry): string | Entry {
  if ('ref' in entry && entry.ref) return entry.ref;
  return JSON.stringify(entry).length <= MAX_INLINE_ENTRY ? entry : IN_HISTORY;
}
