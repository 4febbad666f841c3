import { scriptedClient, text, textOf, toolCall, toolResults } from 'longhaul/testing';

/** Haiku misplaces two kinds of ticket, unless the system prompt has a rule for them. */
function chooseTeam(system: string, ticket: string): string {
  if (/broken/.test(ticket) || (/send it back/.test(ticket) && /returns/.test(system))) return 'returns';
  if (/invoice/.test(ticket) || (/charged/.test(ticket) && /billing/.test(system))) return 'billing';
  return 'shipping';
}

/** A stand-in for Claude. It goes by the ticket and the latest result, as a model would. */
function replyTo(isHaiku: boolean, system: string, ticket: string, result: string) {
  const order = Number(/order (\d+)/i.exec(ticket)?.[1]);
  const answer = (reply: string, refunded = false) =>
    text(JSON.stringify({ team: chooseTeam(isHaiku ? system : 'billing returns', ticket), refunded, reply }));
  if (!result || result.includes('outcome is unknown')) return toolCall('look_up_order', { order });
  if (result.includes('no order')) return answer(`We cannot find order ${order}. Could you check the number?`);
  if (isHaiku && ticket.includes('moving')) return answer('Good luck with the move.');
  if (!ticket.includes('refund')) return answer(`Thank you. We are looking into order ${order}.`);
  if (/Refunded|"refunded":true/.test(result)) return answer(`We are sorry. Order ${order} is refunded.`, true);
  const usd = Number(/"usd":(\d+)/.exec(result)?.[1]);
  return usd ? toolCall('refund', { order, usd }) : answer(`We are sorry, but we cannot refund order ${order}.`);
}

export const client = scriptedClient((request) => {
  const [ticket, result] = [request.messages[0], toolResults(request).at(-1)];
  return [
    replyTo(
      request.model.includes('haiku'),
      textOf(request.system ?? ''),
      textOf(ticket?.content ?? ''),
      textOf(result?.content ?? ''),
    ),
  ];
});
