// A stand-in for Claude, which needs no key. It knows only the tutorial's questions, and its costs are made up.
import { scriptedClient, text, textOf, toolCall, toolResults } from 'longhaul/testing';

export const client = scriptedClient((request) => {
  const prompt = textOf(request.messages[0]?.content ?? '');
  const result = textOf(toolResults(request).at(-1)?.content ?? '');
  const order = Number(/\d+/.exec(prompt)?.[0]);
  const usd = Number(/"usd":(\d+)/.exec(result)?.[1]);

  if (!order) return [text('I am only a script. Ask me: Where is order 1042?')];
  if (!result) return [toolCall('look_up_order', { order })];
  if (usd && prompt.includes('broken')) return [toolCall('refund', { order, usd })];
  if (usd) return [text(`Order ${order} has been delivered.`)];
  if (result === 'Refunded.') return [text(`Order ${order} is refunded.`)];
  if (result.includes('outcome is unknown')) {
    return [text(`I cannot tell whether order ${order} was refunded, so a colleague will check.`)];
  }
  return [text(`I could not do that. ${result}`)];
});
