import type { Approval, RunHandle } from '../client/index.js';
import type { Keyboard } from './keyboard.js';
import { note } from './output.js';
import { describeApproval } from './words.js';

/** Shows a request on the terminal and records the answer. Returns false if the request stays open. */
export async function askForDecision(
  keyboard: Keyboard,
  run: RunHandle,
  approval: Approval,
  signal?: AbortSignal,
): Promise<boolean> {
  // A message may have come since the request was listed.
  const { approvals } = await run.report({ lastSteps: 0 });
  note(describeApproval(approvals.find(({ callId }) => callId === approval.callId) ?? approval), 'yellow');
  for (;;) {
    const answer = (await keyboard.ask('Approve? [y]es, [n]o, [l]ater: ', signal))?.trim().toLowerCase();
    if (answer === undefined || /^l(ater)?$/.test(answer)) return false;
    if (/^y(es)?$/.test(answer)) return run.approve(approval.callId).then(() => true);
    if (!/^no?$/.test(answer)) continue;
    const reason = await keyboard.ask('Why? The model is told (optional): ', signal);
    return reason !== undefined && run.reject(approval.callId, reason).then(() => true);
  }
}
