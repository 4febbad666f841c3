import { temporalProvider } from '@temporalio/ai-sdk/workflow';
import { proxyActivities } from '@temporalio/workflow';
import { generateText, tool } from 'ai';
import { z } from 'zod';
import { MAX_TOKENS, MODEL, SYSTEM, TOOL } from '../harness/request.js';

const { readPage } = proxyActivities({ startToCloseTimeout: '1 minute' });

export async function agent(prompt) {
  const inputSchema = z.object({ page: z.number() });
  const { text } = await generateText({
    model: temporalProvider.languageModel(MODEL),
    maxOutputTokens: MAX_TOKENS,
    system: SYSTEM,
    prompt,
    tools: { [TOOL.name]: tool({ description: TOOL.description, inputSchema, execute: (input) => readPage(input) }) },
    stopWhen: () => false,
  });
  return text;
}
