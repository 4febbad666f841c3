/** Gives a run its workspace: a new copy, its parent's, or a copy of its origin's. */
import { type Agent, agentsByName, type AgentTool } from '../agent/agent.js';
import { findWorkspace, type OpenFiles, type WorkspaceHost } from '../agent/workspace.js';
import { errorMessage } from '../common/errors.js';
import { describe, isOpen } from '../history/live.js';
import { toOwner } from '../history/payloads/directory-driver.js';
import { Fault } from '../log/attempt.js';
import type { Files } from '../log/files.js';
import type { OpenTask } from '../log/protocol.js';
import type { Settings } from '../settings/settings.js';
import type { ActivityAttempt } from './attempt.js';

export const toWorkspaceHost = ({ workspaceDir, home, payloadDir }: Settings): WorkspaceHost => ({
  directory: workspaceDir,
  hidden: [workspaceDir, home, ...(payloadDir ? [payloadDir] : [])],
});

export async function openFiles(
  { files, isSubagent }: OpenTask,
  agent: Agent,
  context: unknown,
  host: WorkspaceHost,
  { client, runId, signal }: ActivityAttempt,
): Promise<Files | undefined> {
  const workspace = findWorkspace(agent);
  await workspace?.check();
  const id = toOwner(client.options.namespace, runId);
  if (!files) return workspace?.create(id, host, { context, signal });
  const { forkWorkspace } = await import('../tools/workspace/create.js');
  const { findFolder } = await import('../tools/workspace/store.js');
  try {
    findFolder({ ...files, ...host });
    return isSubagent || files.id === id ? files : await forkWorkspace(id, { ...files, ...host }, signal);
  } catch (error) {
    throw signal.aborted ? error : new Fault(errorMessage(error), 'InvalidInput');
  }
}

export const toOpenFiles = (files: Files, host: WorkspaceHost, { client, runId }: ActivityAttempt): OpenFiles => ({
  ...files,
  ...host,
  isAtWork: () => isAtWork(client, runId),
});

/** A run that waits has nothing pending. A sub-agent that has ended has handed the workspace back to its parent. */
async function isAtWork(client: ActivityAttempt['client'], id: string): Promise<boolean> {
  const run = await describe(client, id);
  const parent = run?.workflowExecutionInfo?.parentExecution?.workflowId;
  if (!run || !isOpen(run)) return !!parent && isAtWork(client, parent);
  if (run.pendingWorkflowTask || run.pendingActivities?.length) return true;
  for (const { workflowId } of run.pendingChildren ?? []) {
    const child = await describe(client, workflowId ?? '');
    if (child && isOpen(child) && (await isAtWork(client, workflowId ?? ''))) return true;
  }
  return false;
}

/** Sub-agents that share a workspace work one at a time, so that its files follow one log. */
export function takeTurns(tool: AgentTool): AgentTool {
  const agents = tool.subagent ? [...agentsByName([tool.subagent]).values()] : [];
  return agents.some(findWorkspace) ? { ...tool, parallel: false } : tool;
}
