import type { Approval, AwaitedCall, RunHandle } from '../client/index.js';
import { revealAll } from '../common/invisible.js';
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

/** Puts a question of `askUser()` on the terminal. A number picks that option, and an empty line leaves it open. */
export async function askForAnswer(
  keyboard: Keyboard,
  run: RunHandle,
  { callId, input }: AwaitedCall,
  signal: AbortSignal,
): Promise<void> {
  const { question, options = [] } = input as { question: string; options?: string[] };
  note(revealAll([question, ...options.map((option, index) => `  ${index + 1}. ${option}`)].join('\n')), 'yellow');
  const typed = (await keyboard.ask('Your answer (or Enter for later): ', signal))?.trim();
  if (typed)
    await run.answer(callId, (/^\d+$/.test(typed) && !options.includes(typed) && options[Number(typed) - 1]) || typed);
}
