import { type Agent, agentsByName } from '../agent/agent.js';
import { runCall } from '../calls/call.js';
import { settleCall } from '../calls/settle.js';
import { getConverter } from '../history/live.js';
import { readWhole } from '../history/results.js';
import type { JobActivities } from '../jobs/activities.js';
import type { RunInput } from '../log/input.js';
import { Fault } from '../log/attempt.js';
import type { EndTask } from '../log/end.js';
import type { StoredOutcome } from '../log/migrate.js';
import { findProblem, type Outcome, type ResultItem } from '../log/log.js';
import { type Activities, activityType, type CallTask, type ModelTask } from '../log/protocol.js';
import type { LaunchActivities, LaunchTask } from '../log/schedule.js';
import { getSpec } from '../log/state.js';
import { buildTranscript } from '../log/transcript.js';
import { FORMAT, isOldFormat } from '../log/format.js';
import { Chooser } from '../model/chooser.js';
import { Clients } from '../model/clients.js';
import { fatal } from '../model/errors.js';
import { Outages } from '../model/outages.js';
import { Pacer } from '../model/pacer.js';
import { findTenant } from '../model/rotation.js';
import { askModel, readReply, summarise } from '../model/step.js';
import { runProgram } from '../programs/step.js';
import { Threads } from '../programs/threads.js';
import { approvalVerifier } from '../settings/approval-proof.js';
import type { Settings } from '../settings/settings.js';
import { findAgent, findAgents, NEW_RUN_PATIENCE_MS } from './agents.js';
import { announceAlert } from './alerts.js';
import type { ActivityAttempt } from './attempt.js';
import { Attempts, type SideActivity, toFailure } from './attempts.js';
import { toCallAttempt, toResultStore } from './call-attempt.js';
import { limitCrashes } from './crashes.js';
import { giveWayToOwner } from './fence.js';
import { toWorkspaceHost } from './files.js';
import { announceEnd, announceRequest } from './hooks.js';
import { Inheritance, withoutChunked } from './inherit.js';
import { Logs } from './logs.js';
import { countSpend } from './metrics.js';
import { createJobActivities } from './jobs.js';
import { Requests } from './message-batch/create.js';
import { openApi, Results } from './message-batch/results.js';
import { openRun } from './open-run.js';
import { prepareRun } from './batch/prepare.js';
import { Readings } from './readings.js';
import { findHookFields, upgradeToolTask } from './released/calls.js';
import { createReleasedActivities, toReleasedOutcome } from './released/index.js';
import { Replays } from './replays.js';
import { Resets } from './resets.js';
import { Reuse } from './reuse.js';
import { RunLogs } from './run-logs.js';
import { Stalls } from './stalls.js';
import { readSubagent } from './subagents.js';
import { Turns } from './turns.js';
import { verifyAnswer } from './verify.js';

interface ActivityOptions {
  agents: readonly Agent[];
  settings: Settings;
  /** Requests to models that this worker has open at one time. Default 100. */
  maxModelRequests?: number;
  /** The address of the Temporal UI, for the link in an alert. */
  findUi?: () => Promise<string | undefined>;
  /** Starts a schedule's job. That takes a client, which this layer cannot load. */
  launchJob?: (task: LaunchTask, agents: Map<string, Agent>, attempt: ActivityAttempt) => Promise<EndTask | undefined>;
}

export function createActivities(options: ActivityOptions) {
  const agents = agentsByName(options.agents);
  const attempts = new Attempts();
  const logs = new Logs();
  const clients = new Clients();
  const outages = new Outages();
  const inheritance = new Inheritance();
  const resets = new Resets();
  const runLogs = new RunLogs();
  const [replays, readings, turns] = [new Replays(runLogs), new Readings(runLogs, agents), new Turns()];
  const [reuse, threads] = [new Reuse(runLogs), new Threads()];
  const verify = approvalVerifier(options.settings);
  const host = toWorkspaceHost(options.settings);
  const [requests, results] = [new Requests(), new Results()];
  const stalls = new Stalls(agents);
  const pacer = new Pacer(options.maxModelRequests ?? 100);

  /** An activity whose outcome is an entry of the log. A bad outcome fails it, so that it is red in the UI. */
  function logActivity<Task extends object>(
    work: (task: Task, attempt: ActivityAttempt) => Promise<Outcome>,
    fenced = false,
  ) {
    return async (task: Task): Promise<StoredOutcome> => {
      const made = await attempts.run(task, (attempt) => work(task, attempt), { fenced }).catch(toFatalOutcome);
      const outcome = logs.remember(isOldFormat(task) ? toReleasedOutcome(made, task) : { ...made, format: FORMAT });
      const stored = outcome.type === 'carried' ? withoutChunked(outcome) : outcome;
      const complaint = findProblem(outcome);
      if (complaint) throw toFailure(complaint, { nonRetryable: true, details: [stored] });
      return stored;
    };
  }

  const sideActivity: SideActivity = (work, fenced) => (task) =>
    attempts
      .run(task, (attempt) => work(task, attempt), { fenced })
      .catch((error: unknown) => {
        throw error instanceof Fault ? toFailure(error, { nonRetryable: true }) : error;
      });

  const prepare = async (input: RunInput, attempt: ActivityAttempt) =>
    (await prepareRun(input, { agents, clients, host, requests }, attempt)).map((entry) => logs.remember(entry));

  const withHookFields = async <Task extends CallTask>(task: Task, attempt: ActivityAttempt): Promise<Task> => ({
    ...(await findHookFields(task, { agents, readings }, attempt)),
    ...task,
  });

  const modelStep = (ask: typeof askModel) =>
    logActivity(async (task: ModelTask, attempt) => {
      if (task.agent) findAgent(agents, task.agent, attempt);
      const log = await logs.at(task.cursor, attempt);
      const transcript = buildTranscript(log);
      const spec = getSpec(transcript.state);
      const agent = findAgent(agents, spec.name, attempt);
      const dropped = await resets.countDropped(log, transcript.state, attempt);
      if (dropped) return dropped;
      const chooser = new Chooser(agent, transcript.state, attempt, { clients, outages });
      // A reply from a message batch, and a request that was cut off, count at the price of the model that made them.
      const switched = ask !== readReply && !attempt.checkpoint.ifCutOff && (await chooser.findSwitch());
      if (switched) return switched;
      const { client } = chooser.current;
      const asking = ask(transcript, agent, {
        ...toResultStore(attempt),
        client,
        chooser,
        pacer,
        isBackground: !!(task.batch ?? task.inBatch),
        lane: { tenant: findTenant(transcript.state), batch: task.batch },
        outlook: task.outlook,
        onQueued: isOldFormat(task) ? undefined : requests.remember,
        pickUp: async (id) =>
          task.pickup && results.pickUp(id, task.pickup, openApi(client, spec.params.betas), attempt),
      });
      const outcome = await stalls.watchRequest(attempt, asking);
      if ('spend' in outcome && outcome.spend) countSpend(spec, outcome.spend, attempt);
      return outcome;
    });

  const activities: Activities & JobActivities & LaunchActivities = {
    carry: logActivity((task, attempt) => inheritance.page(task, attempt)),
    openRun: logActivity(async (task, attempt) => {
      const agent = findAgent(agents, task.agent, attempt, NEW_RUN_PATIENCE_MS);
      const setUp = { name: `the set-up of the agent ${agent.name}`, type: 'InvalidAgent' } as const;
      return limitCrashes(setUp, attempt, () => openRun(task, agent, { clients, host }, attempt));
    }),
    askModel: modelStep(askModel),
    summarise: modelStep(summarise),
    readReply: modelStep(readReply),
    runProgram: logActivity(async ({ cursor }, attempt) => {
      const { client, signal, limits } = attempt;
      const read = (result: ResultItem) => readWhole(getConverter(client), result);
      return runProgram(buildTranscript(await logs.at(cursor, attempt)), { threads, signal, limits, readWhole: read });
    }),
    setAside: logActivity(async ({ rejection }) => ({ type: 'setAside', ...rejection })),
    runTool: logActivity(async (given, attempt) => {
      await giveWayToOwner(attempt.checkpoint);
      const task = isOldFormat(given) ? await withHookFields(upgradeToolTask(given), attempt) : given;
      const services = { resets, replays, reuse, readings, turns, verify, host };
      const outcome = await runCall(task, findAgents(agents, task, attempt), toCallAttempt(task, attempt, services));
      return stalls.watchCall(task, attempt, outcome);
    }, true),
    settleCall: logActivity(async (given, attempt) => {
      const task = isOldFormat(given) ? await withHookFields(given, attempt) : given;
      const { subagent } = task;
      const ofSubagent = subagent && (await readSubagent(attempt.client, subagent.id, subagent.given));
      return settleCall(
        task,
        task.agent ? findAgents(agents, task, attempt) : undefined,
        toResultStore(attempt),
        ofSubagent,
      );
    }),
    verifyAnswer: logActivity(async (task, attempt) =>
      verifyAnswer(task, findAgent(agents, task.agent, attempt), host, attempt),
    ),
    requestApproval: sideActivity((task, attempt) => announceRequest(task, agents, attempt)),
    expireRequest: async () => {},
    announceEnd: sideActivity((task, attempt) => announceEnd(task, agents, attempt)),
    announceAlert: sideActivity((task, attempt) => announceAlert(task, { agents, findUi: options.findUi }, attempt)),
    launchJob: sideActivity(async (task, attempt) => options.launchJob?.(task, agents, attempt)),
    ...createJobActivities({ agents, clients, requests, results, stalls, prepare }, sideActivity),
  };
  const named = Object.entries({ ...activities, ...createReleasedActivities(agents, clients, sideActivity) }).map(
    ([name, activity]) => [activityType(name), activity] as const,
  );
  return { activities: Object.fromEntries(named), sinks: { longhaulActivities: attempts.sink } };
}

function toFatalOutcome(error: unknown): Outcome {
  if (error instanceof Fault) return fatal(error.type, error.message);
  throw error;
}
