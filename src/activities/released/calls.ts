/** The workflows of 0.1.0 and 0.2.0 know nothing of hooks and marks, so their tasks are completed from the log. */
import type { Agent } from '../../agent/agent.js';
import { toEntries } from '../../history/lineage.js';
import { fold } from '../../log/fold.js';
import type { CallTask, HookTask, ToolTask } from '../../log/protocol.js';
import { callAt } from '../../log/state.js';
import type { ActivityAttempt } from '../attempt.js';
import type { Readings } from '../readings.js';

type ReleasedTask = ToolTask & { approved?: true; edited?: true };

/** Format 1 has `approved` alone. */
export function upgradeToolTask({ approved, edited, approval, ...task }: ReleasedTask): ToolTask {
  const upgraded = approved && { reason: 'rule' as const, ...approval, ...(edited && { isEdited: edited }) };
  return { ...task, approval: upgraded, marks: { hasUnmarked: true } };
}

export async function findHookFields(
  task: CallTask,
  { agents, readings }: { agents: Map<string, Agent>; readings: Readings },
  attempt: ActivityAttempt,
): Promise<Partial<HookTask>> {
  const hasGuards = (agent: Agent) => !!agent.beforeCall || !!agent.afterCall || agent.injectionGuard === false;
  if (![...agents.values()].some(hasGuards)) return {};
  const states = (await readings.listAncestors(attempt)).map(({ log }) => fold(toEntries(log)));
  const own = states.pop();
  const { input, approvedInput = input } = (own && callAt(own, task)) ?? {};
  const above = states.flatMap(({ agent }) => agent ?? []);
  return {
    agent: own?.agent,
    above,
    input: approvedInput,
    context: own?.spec?.context,
    givenContext: own?.givenContext,
  };
}
