// For a cluster: a tool of each version of the AI SDK, which notes that it has begun and never ends.
import { appendFileSync } from 'node:fs';
import * as ai6 from 'ai';
import * as ai7 from 'ai7';
import { fromAiSdkTools } from '../../dist/ai-sdk.js';
import { defineAgent, z } from '../../dist/index.js';

const options = {
  inputSchema: z.object({ tag: z.string() }),
  execute({ tag }) {
    appendFileSync(process.env.EFFECTS_FILE, `${JSON.stringify({ tag, phase: 'begun', pid: process.pid })}\n`);
    return new Promise(() => {});
  },
};

export default defineAgent({
  name: 'cluster',
  tools: fromAiSdkTools({ six: ai6.tool(options), seven: ai7.tool(options) }),
});
