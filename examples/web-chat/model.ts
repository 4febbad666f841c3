import type Anthropic from '@anthropic-ai/sdk';
import { scriptedClient, text, textOf, toolCall } from 'longhaul/testing';

const order = 'A-1042';

const POLICY = `You can send anything back within **thirty days** of its delivery. We pay for the parcel.

| If the item | you get | within |
| --- | --- | --- |
| arrived broken | a new one | 2 days |
| is not to your taste | a refund | 5 days |

Write this on the parcel:

\`\`\`
RETURN ${order} / Lamp & Co.
\`\`\`

This answer is slow on purpose. Reload the page while it is being written, and it goes on where it was.
The run does not live in the web server or in your browser, so neither can lose it, and you pay for it only once.`;

/** A stand-in for Claude, which goes by the latest message. */
function replyTo(content: Anthropic.MessageParam['content']) {
  const blocks = typeof content === 'string' ? [text(content)] : content;
  const result = blocks.find((block) => block.type === 'tool_result');
  if (result) return replyToResult(textOf(result.content ?? ''));
  if (blocks.some(({ type }) => type === 'image' || type === 'document')) {
    return [text('Thank you, I have your file. A real model would now tell you what is in it.')];
  }
  const words = textOf(content);
  if (/gone back/.test(words) && /refund|broken/i.test(words)) return [text('I have nothing to add to the above.')];
  if (/broken/i.test(words))
    return [text('I am sorry. Shall I send a new one?'), toolCall('send_replacement', { order })];
  if (/refund/i.test(words)) return [text('Let me find the order.'), toolCall('look_up_order', { order })];
  return [text(POLICY)];
}

function replyToResult(result: string) {
  if (result.includes('desk lamp'))
    return [text('A manager has to sign this off.'), toolCall('refund', { order, usd: 48 })];
  if (result.includes('Refunded')) return [text('Done. The money is on its way to your card.')];
  if (result.includes('Shipped')) return [text('Done. A new lamp is on its way.')];
  return [text(result.includes('unknown') ? 'I cannot tell whether that went through.' : 'That did not go ahead.')];
}

export const client = scriptedClient(({ messages }) => ({
  content: replyTo(messages.at(-1)?.content ?? ''),
  delayMs: 150,
}));
