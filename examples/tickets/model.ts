import Anthropic from '@anthropic-ai/sdk';
import { startScriptedModel, text, textOf, toolCall, toolResults } from 'longhaul/testing';

/** A stand-in for Claude. It goes by the ticket and the latest result, as a model would. */
function replyTo(ticket: string, result: string) {
  const order = Number(/order (\d+)/.exec(ticket)?.[1]);
  if (!result || result.includes('outcome is unknown')) return toolCall('look_up_order', { order });
  if (result.startsWith('Error')) return text('I am sorry, but we cannot refund this order.');
  if (!ticket.includes('refund')) return text(`Order ${order} has shipped, and is on its way.`);
  if (/Refunded|"refunded":true/.test(result)) return text(`I am sorry about that. Order ${order} is refunded.`);
  return toolCall('refund', { order, usd: Number(/"usd":(\d+)/.exec(result)?.[1]) });
}

export async function scriptedClient(): Promise<Anthropic> {
  const model = await startScriptedModel(
    (request) => [
      replyTo(textOf(request.messages[0]?.content ?? ''), textOf(toolResults(request).at(-1)?.content ?? '')),
    ],
    { keepRequests: 1 },
  );
  return new Anthropic({ baseURL: model.url, apiKey: 'scripted' });
}
