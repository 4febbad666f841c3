// The config that longhaul's workers serve.
import { z } from 'zod';
import { defineAgent, defineTool } from '../../dist/index.js';
import { readPage } from '../harness/job.js';
import { MAX_TOKENS, MODEL, SYSTEM, TOOL } from '../harness/request.js';

export const GATED_PAGE = 3;

const agent = (name, toolOptions, agentOptions) =>
  defineAgent({
    name,
    model: MODEL,
    maxTokens: MAX_TOKENS,
    system: SYSTEM,
    tools: [defineTool({ ...TOOL, inputSchema: z.object({ page: z.number() }), run: readPage, ...toolOptions })],
    budget: { usd: 1e9, steps: 1e9 },
    ...agentOptions,
  });

/** The other contenders resend the whole transcript, so a summary would be a head start. */
const NO_COMPACTION = { compactAtTokens: 750_000 };

export default [
  agent('idempotent', { idempotent: true }, NO_COMPACTION),
  agent('fenced', {}, NO_COMPACTION),
  agent('gated', { needsApproval: ({ page }) => page === GATED_PAGE }),
  agent('compacting', {}),
];
