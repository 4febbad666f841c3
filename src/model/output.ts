/** Typed answers: how the model is held to the agent's `output` schema, and how its answer is read. */
import { isDeepStrictEqual } from 'node:util';
import type Anthropic from '@anthropic-ai/sdk';
import { transformJSONSchema } from '@anthropic-ai/sdk/lib/transform-json-schema';
import type { Agent } from '../agent/agent.js';
import { createParser, toJsonSchema } from '../agent/schema.js';
import { runUserCode } from '../agent/user-code.js';
import { toJson } from '../common/as-json.js';
import { errorMessage } from '../common/errors.js';
import { parseExactly } from '../common/json.js';
import { head } from '../common/text.js';
import type { Reply } from '../log/entries.js';
import type { AgentSpec, JsonSchema } from '../log/spec.js';

/** What models write around their JSON where nothing enforces a format. */
const THINKING = /^\s*<think>[^]*?<\/think>/;
const FENCED = /^(?:[^{["`][^`]*)?```\w*\s*([^]*?)\s*```[^`]*$/;

/**
 * The schema as the API's output format, if that can express it. The format closes every object and has no tuples or
 * recursion, so under it a record could only come back empty. Such a schema goes into the system prompt instead.
 */
export function describeOutput({ output }: Agent): { enforced?: JsonSchema; described?: JsonSchema } {
  if (!output) return {};
  const schema = toJsonSchema(output);
  return fitsFormat(schema, schema) ? { enforced: transformJSONSchema(schema) } : { described: schema };
}

function fitsFormat(node: JsonSchema, root: JsonSchema, refsAbove: string[] = ['#']): boolean {
  if (typeof node.$ref === 'string') {
    const target = (root.$defs as Record<string, JsonSchema> | undefined)?.[node.$ref.replace('#/$defs/', '')];
    return !!target && !refsAbove.includes(node.$ref) && fitsFormat(target, root, [...refsAbove, node.$ref]);
  }
  const options = (node.anyOf ?? node.oneOf ?? []) as JsonSchema[];
  const isTyped = 'type' in node || 'enum' in node || 'const' in node || options.length > 0;
  const isOpen = node.additionalProperties || node.patternProperties || (node.type === 'object' && !node.properties);
  if (!isTyped || isOpen || node.prefixItems || node.allOf) return false;
  const inner = [...options, ...Object.values(node.properties ?? {}), node.items ?? []].flat() as JsonSchema[];
  return inner.every((each) => fitsFormat(each, root, refsAbove));
}

export const enforcedSchema = ({ params }: AgentSpec): JsonSchema | undefined =>
  (params.output_config as Anthropic.OutputConfig | undefined)?.format?.schema;

/** The answer as data, or what to tell the model about it. */
export async function checkOutput(text: string, agent: Agent, spec: AgentSpec): Promise<Partial<Reply>> {
  try {
    const answer = text.replace(THINKING, '').trim();
    const data = parseExactly(FENCED.exec(answer)?.[1] ?? answer);
    return { output: JSON.parse(toJson(await runUserCode(60_000, () => parserFor(agent, spec)(data)))) };
  } catch (error) {
    const problem = head(errorMessage(error), 2000).toWellFormed();
    return {
      stop: 'invalid',
      feedback: `The answer does not fit the output schema:\n${problem}\nAnswer again, with the JSON alone.`,
    };
  }
}

/** A run keeps the schema that it started with. After a deploy has changed it, only its JSON Schema is left. */
function parserFor(agent: Agent, spec: AgentSpec): (data: unknown) => Promise<unknown> {
  const frozen = spec.outputSchema ?? enforcedSchema(spec) ?? {};
  const { enforced, described } = describeOutput(agent);
  const isUnchanged = isDeepStrictEqual(frozen, JSON.parse(toJson(enforced ?? described)));
  return createParser(agent.output && isUnchanged ? agent.output : frozen);
}
