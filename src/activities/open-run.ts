import type { Agent } from '../agent/agent.js';
import { parseContext, resolveSystem } from '../agent/context.js';
import { runUserCode } from '../agent/user-code.js';
import { findWorkspace, type WorkspaceHost } from '../agent/workspace.js';
import { backOff } from '../common/backoff.js';
import { errorMessage } from '../common/errors.js';
import { findIndexes } from '../history/search.js';
import { countFailure, Fault, TryAgain } from '../log/attempt.js';
import type { Discarded, Opened } from '../log/entries.js';
import type { OpenTask } from '../log/protocol.js';
import type { Clients } from '../model/clients.js';
import { describeLongDefinitions } from '../model/deferred.js';
import { fatal } from '../model/errors.js';
import { describeAgent, describeModel, describeProgram, findBudget, findFirstModel, listTools } from '../model/spec.js';
import { sanitise } from '../settings/sanitise.js';
import type { ActivityAttempt } from './attempt.js';
import { isEncrypted } from './attempts.js';
import { openFiles, takeTurns } from './files.js';
import { findDailyLimit } from './ledger/day.js';

const LISTING_TRIES = 4;
const MAX_SET_UP_MS = 60_000;

const ifAny = <T>(list: T[] = []) => (list.length > 0 ? list : undefined);

/** Describes the agent as this run meets it, and the service: setting an attribute that it lacks would wedge the run. */
export async function openRun(
  task: OpenTask,
  agent: Agent,
  { clients, host }: { clients: Clients; host: WorkspaceHost },
  attempt: ActivityAttempt,
): Promise<Opened | Discarded> {
  const { checkpoint, client } = attempt;
  const context = await runUserCode(MAX_SET_UP_MS, () => parseContext(agent, task.context, task.parentContext)).catch(
    (error: unknown) => {
      throw new Fault(errorMessage(error), 'InvalidInput');
    },
  );
  const listed = await listTools(agent).catch((error: unknown) => {
    const reason = `The agent's tools could not be listed: ${errorMessage(error)}`;
    const failures = countFailure(checkpoint);
    if (failures >= LISTING_TRIES) return fatal('Unavailable', reason);
    throw new TryAgain(reason, backOff(failures, { firstMs: 1000, maxMs: Infinity }));
  });
  if ('error' in listed) return listed;
  const indexes = await findIndexes(client);
  const service = { ...indexes, sealed: isEncrypted() };
  if (agent.isProgram) {
    if (!task.isSubagent)
      return fatal('InvalidInput', 'A program runs only in the run whose model wrote it. Use that.');
    // Its sub-agents count towards the daily budgets of the runs above it.
    const spec = {
      ...describeProgram(agent, task.files ? listed.tools.map(takeTurns) : listed.tools),
      days: task.days,
      context,
    };
    return { type: 'opened', spec, service, files: task.files };
  }
  try {
    const model = findFirstModel(agent, task);
    const limits = await clients.fetchLimits(model);
    const system = await runUserCode(MAX_SET_UP_MS, () => resolveSystem(agent, context));
    const budget = findBudget(agent, describeModel(model, limits, agent, undefined), task);
    const ownDay = await findDailyLimit(agent, { context, labels: task.labels }, attempt);
    const days = ifAny([...(task.days ?? []), ...(ownDay ? [ownDay] : [])]);
    const files = await openFiles(task, agent, context, host, attempt);
    const described = describeAgent(agent, files ? listed.tools.map(takeTurns) : listed.tools, {
      named: task.model,
      model,
      limits,
      system,
    });
    const spec = { ...described, budget, days, context };
    const introduction = files && (await findWorkspace(agent)?.introduce({ ...files, ...host }));
    const long = describeLongDefinitions(spec.tools);
    const notices = ifAny([...listed.notices, ...long, ...(introduction?.notices ?? [])].map(sanitise));
    return { type: 'opened', spec, service, notices, files, pins: ifAny(introduction?.pins) };
  } catch (error) {
    attempt.signal.throwIfAborted();
    if (error instanceof Fault) throw error;
    return fatal('InvalidAgent', `The agent ${agent.name} cannot run: ${errorMessage(error)}`);
  }
}
