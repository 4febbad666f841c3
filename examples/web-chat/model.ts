import Anthropic from '@anthropic-ai/sdk';
import { startScriptedModel, text, textOf, toolCall } from 'longhaul/testing';

const order = 'A-1042';

const POLICY = [
  'You can send anything back within thirty days of its delivery, for any reason. We pay for the parcel.',
  'If something arrives broken, keep it: a photo is enough, and the money is back on your card within three days.',
  'This answer is slow on purpose. Reload the page while it is being written, and it goes on where it was.',
  'The run does not live in the web server or in your browser, so neither can lose it, and you pay for it only once.',
].join('\n\n');

/** A stand-in for Claude, which goes by the latest message. */
function replyTo(content: Anthropic.MessageParam['content']) {
  const last = typeof content === 'string' ? text(content) : content.at(-1);
  if (last?.type === 'tool_result') {
    if (last.is_error) return [text('All right, I have not refunded anything.')];
    if (textOf(last.content ?? '').includes('Refunded')) return [text('Done. The $48 is on its way to your card.')];
    return [text('That is the desk lamp, for $48. Shall I refund it?'), toolCall('refund', { order, usd: 48 })];
  }
  if (typeof content !== 'string' && content.some(({ type }) => type === 'image' || type === 'document')) {
    return [text('Thank you, I have your file. A real model would now tell you what is in it.')];
  }
  if (/refund|broken/i.test(textOf(content))) {
    return [text('I am sorry to hear that. Let me find the order.'), toolCall('look_up_order', { order })];
  }
  return [text(POLICY)];
}

export async function scriptedClient(): Promise<Anthropic> {
  const model = await startScriptedModel(({ messages }) => ({
    content: replyTo(messages.at(-1)?.content ?? ''),
    delayMs: 150,
  }));
  return new Anthropic({ baseURL: model.url, apiKey: 'scripted' });
}
