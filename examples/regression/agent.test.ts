import { fileURLToPath } from 'node:url';
import { replayAgent } from 'longhaul/testing';
import agent, { refundDue } from './agent.js';

// Made with: longhaul export late-return > late-return.json
const lateReturn = fileURLToPath(new URL('late-return.json', import.meta.url));

test('a late return still gets half its price back', async () => {
  // The shop is not called: the result of get_order comes from the file, like the model's replies.
  const report = await replayAgent(agent, lateReturn, { live: ['refund_due'] });
  expect(report.text).toContain('$24.50');
});

test('a change to the refund rule is caught', async () => {
  const generous = { ...refundDue, run: () => ({ cents: 4900 }) };
  const changed = { ...agent, tools: agent.tools.map((tool) => (tool === refundDue ? generous : tool)) };
  await expect(replayAgent(changed, lateReturn, { live: ['refund_due'] })).rejects.toThrow(
    /refund_due in step 2[^]*recorded: .*2450[^]*now: .*4900/,
  );
});
