import Anthropic from '@anthropic-ai/sdk';
import { readPage } from '../harness/job.js';
import { serve } from '../harness/rpc.js';
import { sdkLoop } from './sdk-loop.js';

const anthropic = new Anthropic({ maxRetries: 0 });
const ask = (request) => anthropic.messages.stream(request).finalMessage();

serve({ run: (jobs) => Promise.all(jobs.map(({ prompt }) => sdkLoop(prompt, ask, readPage))) });
