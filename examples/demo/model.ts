import { scriptedClient, text, textOf, toolCall, toolResults } from 'longhaul/testing';

const order = 'A-1042';

/** A stand-in for Claude. It goes by the latest result, as a model would. */
function replyTo(result: string) {
  if (!result) {
    return [
      text('I will look at the order first.'),
      toolCall('look_up_order', { order }),
      toolCall('check_stock', { order }),
    ];
  }
  if (result.includes('inStock') || result === 'None.') {
    return [text('It is in stock, so I will charge the card.'), toolCall('charge_card', { order, usd: 420 })];
  }
  if (result.includes('outcome is unknown')) {
    return [text('I cannot tell whether that charge went through. I will ask the bank.'), toolCall('list_charges')];
  }
  return [text(`Order ${order} is paid: $420 for a standing desk, which is in stock.`)];
}

export const client = scriptedClient((request) => ({
  content: replyTo(textOf(toolResults(request).at(-1)?.content ?? '')),
  delayMs: 40,
}));
