// Holds what longhaul reports against what the tools have noted on disk, and what the model has billed.
import { REPLY_USD } from './prices.js';
import { countSteps, hasDeadline } from './plan.js';
import { auditWorkspaces } from './workspaces.js';

const STATUSES = ['queued', 'running', 'waiting', 'completed', 'failed', 'cancelled'];
const ROUNDING_USD = 1e-6;

const sum = (list, read) => list.reduce((total, each) => total + (read(each) ?? 0), 0);
const differs = (a = 0, b = 0) => Math.abs(a - b) > ROUNDING_USD;
const listCalls = ({ steps }) => steps.flatMap(({ calls }) => calls);

function groupBy(list, toKey) {
  const groups = new Map();
  for (const each of list) groups.set(toKey(each), [...(groups.get(toKey(each)) ?? []), each]);
  return (key) => groups.get(key) ?? [];
}

/** `work` counts what has happened. `faults` lists the cases of each kind of fault, so all its lists must be empty. */
export function audit(evidence, plan) {
  const parts = [auditEnds, auditCalls, auditBills, auditUnknownOutcomes, auditCounts, auditFiles].map((part) =>
    part(evidence, plan),
  );
  return {
    work: Object.assign({}, ...parts.map(({ work }) => work)),
    faults: Object.assign({}, ...parts.map(({ faults }) => faults)),
  };
}

const auditFiles = ({ runs }) =>
  auditWorkspaces(
    runs.filter(({ patch }) => patch !== undefined),
    countSteps,
  );

function auditEnds({ runs, batches, neverEnded, unreplayable, refusals }) {
  const isWhole = ({ name, status, text, steps }) =>
    status === 'completed' && text === `${name} is done` && steps.length === countSteps(name) + 1;
  const lacksAnswer = ({ input, result }) => input.prompt && result !== `${input.prompt} is done`;
  const subagents = runs.filter(({ parent }) => parent).length;
  return {
    work: { runs: runs.length - subagents, subagents, batches: batches.length },
    faults: {
      neverEnded,
      runsLost: runs.filter((run) => !isWhole(run)).map(({ id, status, error }) => ({ id, status, error })),
      subagentAnswersLost: runs.flatMap(listCalls).filter(lacksAnswer),
      historiesThatDoNotReplay: unreplayable,
      requestsRefused: refusals,
    },
  };
}

function auditCalls({ runs, effects }, plan) {
  const noted = groupBy(effects, ({ tag, phase }) => `${tag} ${phase}`);
  const times = ({ input }, phase) => noted(`${input.tag} ${phase}`).length;
  const isRejected = ({ name, input }) => name === 'refund' && !plan.isApproved(input.tag);
  const calls = runs.flatMap(listCalls).filter(({ input }) => input.tag);
  const unsafe = calls.filter(({ name }) => name !== 'look');
  return {
    work: {
      sideEffects: unsafe.filter((call) => times(call, 'begun') > 0).length,
      interrupted: unsafe.filter((call) => call.interrupted).length,
      idempotentCallsRunAgain: calls.filter((call) => call.name === 'look' && times(call, 'begun') > 1).length,
    },
    faults: {
      sideEffectsRepeated: unsafe.filter((call) => times(call, 'begun') > 1),
      sideEffectsWithoutApproval: unsafe.filter((call) => isRejected(call) && times(call, 'begun') > 0),
      falseSuccesses: calls.filter((call) => call.isError === false && times(call, 'done') === 0),
      falseFailures: unsafe.filter((call) => call.isError && !call.interrupted && !isRejected(call)),
    },
  };
}

/** A live request that was sent again had been cut off. It counts at an estimate, between nothing and its price. */
function auditBills({ runs, batches, bill }) {
  const [billOf, childrenOf] = [groupBy(bill, ({ name }) => name), groupBy(runs, ({ parent }) => parent)];
  const later = (request) => billOf(request.name).slice(billOf(request.name).indexOf(request) + 1);
  const isSentAgain = (request) => later(request).some(({ step }) => step === request.step);
  const isCutOff = (request) => request.route === 'live' && isSentAgain(request);
  const price = (requests) => sum(requests, ({ route }) => REPLY_USD[route]);
  const batched = bill.filter(({ route }) => route === 'batched');

  const wrongRunBills = runs.flatMap(({ id, name, usage }) => {
    const own = usage.usd - sum(childrenOf(name), (child) => child.usage.usd);
    const [billed, cutOff] = [price(billOf(name)), price(billOf(name).filter(isCutOff))];
    return own > billed + ROUNDING_USD || own < billed - cutOff - ROUNDING_USD ? { id, own, billed, cutOff } : [];
  });
  const reportsOf = groupBy(runs, ({ id }) => id);
  const wrongBatchBills = batches.flatMap(({ id, usd, savedUsd, rows }) => {
    const ofRows = sum(rows, (row) => row.usd);
    // Half price saves as much as it costs.
    const saved = price(batched.filter(({ name }) => name.startsWith(`${id}/`)));
    const hasWrongRow = rows.some((row) => differs(row.usd, reportsOf(row.id)[0].usage.usd));
    return hasWrongRow || differs(usd, ofRows) || differs(savedUsd, saved) ? { id, usd, ofRows, savedUsd, saved } : [];
  });
  return {
    work: {
      requests: bill.length,
      cutOffRequests: bill.filter(isCutOff).length,
      batchedRequests: batched.length,
      requestsThatWentLive: bill.filter(({ name, route }) => hasDeadline(name) && route === 'live').length,
    },
    faults: {
      wrongRunBills,
      wrongBatchBills,
      repeatedModelCalls: bill.filter(({ isRepeat }) => isRepeat),
      batchedRequestsPaidTwice: [...batched.filter(isSentAgain), ...bill.filter(({ isAlsoBatched }) => isAlsoBatched)],
      nothingBatched: batched.length === 0 ? ['No request went in a message batch.'] : [],
    },
  };
}

/** Such a call must show on its run, on each run above that, on its row and on its batch, and nothing else may. */
function auditUnknownOutcomes({ runs, batches }) {
  const withId = groupBy(runs, ({ id }) => id);
  const listUnknown = ({ steps }) =>
    steps.flatMap(({ step, calls }) => calls.filter(isUnknown).map(({ id }) => `${step}:${id}`));
  const isUnknown = ({ interrupted, subagent }) => interrupted || withId(subagent).flatMap(listUnknown).length > 0;
  const check = ({ id, interrupted = [] }) => {
    const unknown = withId(id).flatMap(listUnknown);
    const isShown = interrupted.length === unknown.length && unknown.every((call) => interrupted.includes(call));
    return isShown ? [] : { id, shown: interrupted, unknown };
  };
  const checkBatch = ({ id, interrupted = 0, rows }) => {
    const unknown = rows.filter((row) => withId(row.id).flatMap(listUnknown).length > 0).length;
    return [...rows.flatMap(check), ...(interrupted === unknown ? [] : [{ id, shown: interrupted, unknown }])];
  };
  return { faults: { unknownOutcomesMisreported: [...runs.flatMap(check), ...batches.flatMap(checkBatch)] } };
}

function auditCounts({ runs, batches }) {
  const statuses = new Map(runs.map(({ id, status }) => [id, status]));
  const isWrong = ({ counts, rows }) =>
    rows.some(({ id, status }) => status !== statuses.get(id)) ||
    STATUSES.some((status) => counts[status] !== rows.filter((row) => row.status === status).length);
  const describe = ({ id, counts, rows }) => ({ id, counts, rows: rows.map(({ status }) => status) });
  return { faults: { wrongCounts: batches.filter(isWrong).map(describe) } };
}
