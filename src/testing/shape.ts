// What each part of a request must look like on its own. The messages are the API's.
import { z } from 'zod';

const matching = (pattern: RegExp) => z.string().regex(pattern, `String should match pattern '${pattern.source}'`);

/** An object with no other fields than these, the `passed` ones unchecked. */
function only<Shape extends z.ZodRawShape>(shape: Shape, ...passed: string[]) {
  const unchecked: object = Object.fromEntries(passed.map((name) => [name, z.unknown().optional()]));
  return z.strictObject({ ...unchecked, ...shape });
}

/** Checks a value against the schema that `choose` picks, so that a failure names one cause and not every option. */
function chosen(choose: (value: unknown) => z.ZodType) {
  return z.unknown().superRefine((value, context) => {
    for (const issue of choose(value).safeParse(value).error?.issues ?? []) context.addIssue({ ...issue });
  });
}

const typeOf = (value: unknown) => String((value as { type?: unknown } | null)?.type);

const words = z
  .string()
  .min(1, 'text content blocks must be non-empty')
  .regex(/\S/, 'text content blocks must contain non-whitespace text');

const inlineImage = z.looseObject({
  media_type: z.enum(['image/jpeg', 'image/png', 'image/gif', 'image/webp']),
  data: z
    .string()
    .min(1, 'image cannot be empty')
    .max(10 * 2 ** 20, 'image exceeds 10 MB maximum'),
});

const block: z.ZodType = chosen((value) => BLOCKS.get(typeOf(value)) ?? z.looseObject({ type: z.string() }));

const stringOrBlocks = (string: z.ZodString, blocks: z.ZodType) =>
  chosen((value) => (typeof value === 'string' ? string : blocks));

const toolResult = only(
  {
    tool_use_id: z.string(),
    content: stringOrBlocks(z.string(), z.array(block)).nullish(),
    is_error: z.boolean().optional(),
    status: z.string().nullish(),
  },
  'type',
  'cache_control',
  'toolset_name',
).superRefine(({ content, is_error, status }, context) => {
  const parts = [content || []].flat();
  if (status && is_error !== undefined) context.addIssue('`status` and `is_error` cannot be used together');
  if (is_error && parts.length === 0) context.addIssue('content cannot be empty if `is_error` is true');
  if (is_error && parts.some((part) => typeof part !== 'string' && typeOf(part) !== 'text')) {
    context.addIssue('all content must be type `text` if `is_error` is true');
  }
});

const BLOCKS = new Map<string, z.ZodType>([
  // Between citations the API itself writes blocks of white space alone, and takes them back.
  [
    'text',
    only({ text: z.string().min(1, 'text content blocks must be non-empty') }, 'type', 'cache_control', 'citations'),
  ],
  [
    'thinking',
    only({ thinking: z.string(), signature: z.string().min(1, 'Invalid `signature` in `thinking` block') }, 'type'),
  ],
  ['image', z.looseObject({ source: chosen((source) => (typeOf(source) === 'base64' ? inlineImage : z.object({}))) })],
  ['tool_result', toolResult],
  [
    'tool_use',
    only(
      {
        id: matching(/^[a-zA-Z0-9_-]+$/),
        name: z.string().min(1),
        input: z.record(z.string(), z.unknown(), 'Input should be an object'),
      },
      'type',
      'cache_control',
      'caller',
      'toolset_name',
    ),
  ],
]);

const message = z.strictObject({
  role: z.enum(['user', 'assistant', 'system']),
  content: stringOrBlocks(words, z.array(block).min(1, 'all messages must have non-empty content')),
});

const jsonType = z.enum(['object', 'array', 'string', 'number', 'integer', 'boolean', 'null']);

const subschema: z.ZodType = z.lazy(() => z.union([z.boolean(), draft2020]));

const draft2020 = z
  .looseObject({
    type: z.union([jsonType, z.array(jsonType).min(1)]),
    properties: z.record(z.string(), subschema),
    $defs: z.record(z.string(), subschema),
    additionalProperties: subschema,
    items: subschema,
    prefixItems: z.array(subschema).min(1),
    anyOf: z.array(subschema).min(1),
    oneOf: z.array(subschema).min(1),
    allOf: z.array(subschema).min(1),
    required: z.array(z.string()),
    enum: z.array(z.unknown()),
    description: z.string(),
    exclusiveMinimum: z.number(),
    exclusiveMaximum: z.number(),
  })
  .partial();

const PROPERTY_KEY = /^[a-zA-Z0-9_.-]{1,64}$/;

const inputSchema = z
  .looseObject({ type: z.literal('object', "Input should be 'object'") })
  .refine(
    (schema) => !schema.oneOf && !schema.allOf && !schema.anyOf,
    'input_schema does not support oneOf, allOf, or anyOf at the top level',
  )
  .refine(
    (schema) => Object.keys(schema.properties ?? {}).every((key) => PROPERTY_KEY.test(key)),
    `Property keys should match pattern '${PROPERTY_KEY.source}'`,
  )
  .refine(
    (schema) => draft2020.safeParse(schema).success,
    'JSON schema is invalid. It must match JSON Schema draft 2020-12',
  );

const customTool = only(
  { name: matching(/^[a-zA-Z0-9_-]{1,128}$/), description: z.string().optional(), input_schema: inputSchema },
  'type',
  'cache_control',
  'strict',
  'defer_loading',
  'allowed_callers',
  'input_examples',
  'eager_input_streaming',
);

const tool = chosen((value) => (['undefined', 'null', 'custom'].includes(typeOf(value)) ? customTool : z.object({})));

const retired = z.never('Extra inputs are not permitted').optional();

const request = z.looseObject({
  model: z.string().min(1),
  max_tokens: z.int().positive(),
  system: stringOrBlocks(z.string(), z.array(block)).optional(),
  messages: z.array(message).min(1, 'at least one message is required').max(100_000),
  tools: z.array(tool).optional(),
  temperature: retired,
  top_p: retired,
  top_k: retired,
});

export function shapeProblem(body: unknown): string | undefined {
  const issue = request.safeParse(body).error?.issues[0];
  if (issue?.code !== 'unrecognized_keys') return issue && `${issue.path.join('.')}: ${issue.message}`;
  return `${[...issue.path, issue.keys[0]].join('.')}: Extra inputs are not permitted`;
}
