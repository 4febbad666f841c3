import type Anthropic from '@anthropic-ai/sdk';
import type { BetaRunnableTool } from '@anthropic-ai/sdk/lib/tools/BetaRunnableTool';
import { UsageError } from '../common/errors.js';
import type { JsonSchema } from '../log/spec.js';
import { content, type ContentBlock } from './returns.js';
import { defineTool, type Tool, TOOL_OPTIONS } from './tool.js';

export type RunnableTool = BetaRunnableTool;

/** Wraps a runnable tool of the Anthropic SDK. It says nothing of its effects, so it counts as not idempotent. */
export function fromRunnable(runnable: RunnableTool): Tool {
  const { run: _run, parse: _parse, close: _close, ...definition } = runnable;
  const ours = Object.keys(definition).find(
    (name) => name in TOOL_OPTIONS && name !== 'name' && name !== 'description',
  );
  if (ours)
    throw new UsageError(
      `Tool ${JSON.stringify(runnable.name)}: a tool of the Anthropic SDK takes no ${ours}. Use defineTool().`,
    );
  const tool = defineTool({
    name: runnable.name,
    description: '',
    inputSchema: ('input_schema' in runnable ? runnable.input_schema : { type: 'object' }) as JsonSchema,
    async run(input, { callId, signal }) {
      const toolUse = { type: 'tool_use', id: callId, name: runnable.name, input, caller: { type: 'direct' } } as const;
      const result = await runnable.run(input, { toolUse, toolUseBlock: toolUse, signal });
      return Array.isArray(result) ? content(result as ContentBlock[]) : result;
    },
  });
  return {
    ...tool,
    definition: definition as Anthropic.ToolUnion,
    async parse(input) {
      const parsed: unknown = await runnable.parse(input);
      // `betaTool` hands any input back unchecked, so the JSON Schema has to do the checking.
      return parsed === input ? tool.parse(input) : parsed;
    },
  };
}
