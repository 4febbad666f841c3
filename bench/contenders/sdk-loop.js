import { MAX_TOKENS, MODEL, SYSTEM, TOOL } from '../harness/request.js';

const CACHED = { type: 'ephemeral' };
const REQUEST = {
  model: MODEL,
  max_tokens: MAX_TOKENS,
  cache_control: CACHED,
  system: [{ type: 'text', text: SYSTEM, cache_control: CACHED }],
  tools: [{ ...TOOL, input_schema: { type: 'object', properties: { page: { type: 'number' } }, required: ['page'] } }],
};

/** The least that an agent can be. `ask` makes a Messages API request, and `runTool` takes a call's input. */
export async function sdkLoop(prompt, ask, runTool) {
  const messages = [{ role: 'user', content: prompt }];
  for (;;) {
    const { content } = await ask({ ...REQUEST, messages });
    const block = content.at(-1);
    if (block.type === 'text') return block.text;
    const result = { type: 'tool_result', tool_use_id: block.id, content: await runTool(block.input) };
    messages.push({ role: 'assistant', content }, { role: 'user', content: [result] });
  }
}
