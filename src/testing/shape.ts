// Checks each part of a request on its own, with the error messages of the real API.
import { z } from 'zod';

const matching = (pattern: RegExp) => z.string().regex(pattern, `String should match pattern '${pattern.source}'`);

/** An object that has only a `type`, the fields of `shape`, and the fields in `allowed`, which are not checked. */
function only<Shape extends z.ZodRawShape>(allowed: string[], shape: Shape) {
  const unchecked: object = Object.fromEntries(['type', ...allowed].map((name) => [name, z.unknown().optional()]));
  return z.strictObject({ ...unchecked, ...shape });
}

/** Checks a value against the schema that `choose` picks, so that a failure names one cause and not every option. */
function chosen(choose: (value: unknown) => z.ZodType) {
  return z.unknown().superRefine((value, context) => {
    for (const issue of choose(value).safeParse(value).error?.issues ?? []) context.addIssue({ ...issue });
  });
}

const readType = (value: unknown) => String((value as { type?: unknown } | null)?.type);

const nonEmpty = z.string().min(1, 'text content blocks must be non-empty');
const words = nonEmpty.regex(/\S/, 'text content blocks must contain non-whitespace text');

const inlineImage = z.looseObject({
  media_type: z.enum(['image/jpeg', 'image/png', 'image/gif', 'image/webp']),
  data: z
    .string()
    .min(1, 'image cannot be empty')
    .max(10 * 2 ** 20, 'image exceeds 10 MB maximum'),
});

const image = only(['cache_control', 'transformations'], {
  source: chosen((source) => (readType(source) === 'base64' ? inlineImage : z.object({}))),
});

const DOCUMENT_SOURCES = new Map<string, z.ZodType>([
  ['base64', only([], { media_type: z.literal('application/pdf'), data: z.string().min(1, 'PDF cannot be empty') })],
  ['text', only([], { media_type: z.literal('text/plain'), data: z.string() })],
]);

const document = only(['cache_control', 'citations', 'title', 'context'], {
  source: chosen((source) => DOCUMENT_SOURCES.get(readType(source)) ?? z.object({})),
});

const block: z.ZodType = chosen((value) => BLOCKS.get(readType(value)) ?? z.looseObject({ type: z.string() }));

const stringOrBlocks = (string: z.ZodString, blocks: z.ZodType) =>
  chosen((value) => (typeof value === 'string' ? string : blocks));

const toolResult = only(['cache_control', 'toolset_name'], {
  tool_use_id: z.string(),
  content: stringOrBlocks(z.string(), z.array(block)).nullish(),
  is_error: z.boolean().optional(),
  status: z.string().nullish(),
}).superRefine(({ content, is_error, status }, context) => {
  const parts = [content || []].flat();
  if (status && is_error !== undefined) context.addIssue('`status` and `is_error` cannot be used together');
  if (is_error && parts.length === 0) context.addIssue('content cannot be empty if `is_error` is true');
  if (is_error && parts.some((part) => typeof part !== 'string' && readType(part) !== 'text')) {
    context.addIssue('all content must be type `text` if `is_error` is true');
  }
});

const toolUse = only(['cache_control', 'caller', 'toolset_name'], {
  id: matching(/^[a-zA-Z0-9_-]+$/),
  name: z.string().min(1),
  input: z.record(z.string(), z.unknown(), 'Input should be an object'),
});

const signature = z.string().min(1, 'Invalid `signature` in `thinking` block');

const BLOCKS = new Map<string, z.ZodType>([
  // Between citations the API itself writes blocks of white space alone, so it accepts them too.
  ['text', only(['cache_control', 'citations'], { text: nonEmpty })],
  ['thinking', only([], { thinking: z.string(), signature })],
  ['image', image],
  ['document', document],
  ['tool_result', toolResult],
  ['tool_use', toolUse],
  ['tool_reference', only(['cache_control'], { tool_name: z.string().min(1) })],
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
  ['cache_control', 'strict', 'defer_loading', 'allowed_callers', 'input_examples', 'eager_input_streaming'],
  { name: matching(/^[a-zA-Z0-9_-]{1,128}$/), description: z.string().optional(), input_schema: inputSchema },
);

const tool = chosen((value) => (['undefined', 'null', 'custom'].includes(readType(value)) ? customTool : z.object({})));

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
