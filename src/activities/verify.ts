import type { Agent } from '../agent/agent.js';
import type { VerifyContext } from '../agent/done.js';
import { type CommandResult, findWorkspace, type WorkspaceHost } from '../agent/workspace.js';
import { shorten } from '../calls/result.js';
import { Fault } from '../log/attempt.js';
import type { VerifyTask } from '../log/protocol.js';
import type { Verdict } from '../log/verdict.js';
import { sanitise } from '../settings/sanitise.js';
import type { ActivityAttempt } from './attempt.js';
import { toOpenFiles } from './files.js';
import { runHook } from './hooks.js';

const MAX_REFUSAL_BYTES = 20_000;
/** The run waits for this hook, so only a quick failure gets another try. */
const RETRY = { tries: 3, firstMs: 500, quickMs: 30_000, type: 'Unverified' } as const;

const fail = (message: string) => new Fault(message, 'Unverified');

export async function verifyAnswer(
  task: VerifyTask,
  agent: Agent,
  host: WorkspaceHost,
  attempt: ActivityAttempt,
): Promise<Verdict> {
  const { step, answer, timeoutMs } = task;
  if (!agent.verify) throw fail(`The agent ${agent.name} no longer has verify. A resume takes the answer unchecked.`);

  function callHook(signal: AbortSignal) {
    async function exec(command: string): Promise<CommandResult> {
      const workspace = findWorkspace(agent);
      if (!workspace || !task.files) throw new Error(`The agent ${agent.name} has no workspace() among its tools.`);
      return workspace.exec(command, toOpenFiles(task.files, host, attempt), signal);
    }
    const ctx: VerifyContext = { context: task.context, runId: attempt.runId, signal, workspace: { exec } };
    return agent.verify?.({ text: answer.text, output: answer.output }, ctx);
  }
  const refusal = readRefusal(await runHook('verify', callHook, attempt, { ...RETRY, timeoutMs }));
  return { type: 'verdict', step, refusal };
}

/** Only two values accept, so that a check whose output happens to be empty lets nothing pass. */
function readRefusal(returned: unknown): string | undefined {
  if (returned === undefined || returned === true) return undefined;
  if (returned !== false && typeof returned !== 'string') {
    const kind = returned === null ? 'null' : `a value of the type ${typeof returned}`;
    throw fail(`verify returned ${kind}. Return undefined or true to accept the answer, or a string to refuse it.`);
  }
  return shorten(sanitise(returned || '').trim(), MAX_REFUSAL_BYTES, '') || 'The task is not done yet.';
}
