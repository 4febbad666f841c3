import { asJson } from '../common/as-json.js';
import { errorMessage, UsageError } from '../common/errors.js';
import type { AgentSpec } from '../log/spec.js';
import type { Agent } from './agent.js';

/** The context as the agent's tools and hooks get it: checked by its schema, with defaults filled in, as JSON. */
export async function parseContext(
  { name, context: schema }: Agent,
  given: unknown,
  inherited = given,
): Promise<unknown> {
  if (!schema) return inherited;
  const parsed = await schema.safeParseAsync(given ?? {}).catch((error: unknown) => errorMessage(error));
  if (typeof parsed !== 'string' && parsed.success) return asJson(parsed.data);
  const problems =
    typeof parsed === 'string'
      ? [parsed]
      : parsed.error.issues.map(({ path, message }) => `${['context', ...path].join('.')}: ${message}`);
  throw new UsageError(
    `The context does not fit the agent ${name}. ${problems.join('; ')}. Start it with one that does.`,
  );
}

export async function resolveSystem({ system }: Agent, context: unknown): Promise<AgentSpec['system']> {
  const resolved = typeof system === 'function' ? await system(context) : system;
  if (system === undefined || typeof resolved === 'string' || Array.isArray(resolved)) return resolved;
  throw new Error('its system function must return a string or a list of text blocks.');
}
