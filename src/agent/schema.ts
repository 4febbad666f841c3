import { Validator } from '@cfworker/json-schema';
import { z } from 'zod';
import { is } from '../common/options.js';
import type { JsonSchema } from '../log/spec.js';

type Validated<Output> =
  | { value: Output; issues?: undefined }
  | { issues: readonly { message: string; path?: readonly (PropertyKey | { key: PropertyKey })[] | undefined }[] };

/** The parts of https://standardschema.dev that a tool needs. */
export interface StandardSchema<Output = unknown> {
  readonly '~standard': {
    readonly validate: (value: unknown) => Validated<Output> | Promise<Validated<Output>>;
    readonly jsonSchema: { readonly input: (options: { target: 'draft-2020-12' }) => JsonSchema };
  };
}

export type Schema = z.core.$ZodType | StandardSchema | JsonSchema;

const isStandard = (schema: Schema): schema is StandardSchema => '~standard' in schema;

const isZod = (schema: Schema): schema is z.core.$ZodType => '_zod' in schema;

const isZod3 = (schema: object) => '_def' in schema && 'safeParse' in schema && !('_zod' in schema);
const ZOD_3 = "its schema is from zod 3, and longhaul needs zod 4. Run npm install zod@4, and import { z } from 'zod'";

export const ZOD_SCHEMA = {
  ...is.kind<z.core.$ZodType>(
    'a schema of zod 4, such as z.object({ id: z.string() })',
    (value) => '_zod' in Object(value) || isZod3(Object(value)),
  ),
  findFlaw: (schema: object, path: string) => (isZod3(schema) ? `${path} cannot be used: ${ZOD_3}.` : undefined),
};

export const SCHEMA = is.either(
  ZOD_SCHEMA,
  is.kind<StandardSchema>('a Standard Schema', (value) => '~standard' in Object(value)),
  { ...is.object, expected: 'a JSON Schema' },
);

/** The schema as the model sees it: for zod its input side, where a field with a default is optional. */
export function toJsonSchema(schema: Schema): JsonSchema {
  if (isZod3(schema)) throw new Error(ZOD_3);
  const { $schema: _dialect, ...rest } = isZod(schema)
    ? convert(schema)
    : isStandard(schema)
      ? askForJsonSchema(schema)
      : schema;
  return rest;
}

/** What a value of this schema is once it has been stored as JSON. What cannot be said is left open. */
export function toResultSchema(schema: Schema): JsonSchema {
  if (!isZod(schema)) return toJsonSchema(schema);
  return z.toJSONSchema(schema, {
    unrepresentable: ({ zodSchema }) =>
      zodSchema._zod.def.type === 'date' ? { type: 'string', format: 'date-time' } : {},
  });
}

function askForJsonSchema({ '~standard': { jsonSchema } }: StandardSchema): JsonSchema {
  if (jsonSchema) return jsonSchema.input({ target: 'draft-2020-12' });
  throw new Error("its schema cannot give a JSON Schema. Use its library's converter, such as toStandardJsonSchema()");
}

function convert(schema: z.core.$ZodType): JsonSchema {
  try {
    return z.toJSONSchema(schema, { io: 'input', unrepresentable: representAsText });
  } catch (error) {
    throw holdsZod3(schema) ? new Error(ZOD_3) : error;
  }
}

/** zod 4 takes a zod 3 schema as a field without complaint, and then fails on it with a `TypeError`. */
function holdsZod3(node: unknown, seen = new Set<unknown>()): boolean {
  if (typeof node !== 'object' || !node || seen.has(node)) return false;
  seen.add(node);
  const parts = Object.values('_zod' in node ? (node as z.core.$ZodType)._zod.def : node);
  return isZod3(node) || parts.some((part) => holdsZod3(part, seen));
}

const REMEDIES: Record<string, string> = {
  date: 'z.coerce.date() or z.iso.datetime()',
  bigint: 'z.coerce.bigint()',
  set: 'z.array()',
  map: 'an array of objects',
};

/** JSON has no dates and no big integers, but a schema that coerces can make them from text. */
const representAsText: z.core.UnrepresentableHandler<z.core.$ZodTypes> = ({ zodSchema, path, message }) => {
  const { def } = zodSchema._zod;
  if (def.type === 'date' && def.coerce) return { type: 'string', format: 'date-time' };
  if (def.type === 'bigint' && def.coerce) return { type: 'string', pattern: '^-?[0-9]+$' };
  const field = path.filter((_, index) => path[index - 1] === 'properties').join('.');
  const remedy = REMEDIES[def.type] ?? 'a type that JSON has, and convert it with .transform()';
  throw new Error(`${field ? `in the field "${field}", ` : ''}${message}. Use ${remedy}`);
};

/** Makes a function that returns valid data, with zod's transforms applied, and throws for invalid data. */
export function createParser(schema: Schema): (data: unknown) => Promise<unknown> {
  if (isZod(schema)) {
    return async (data) => {
      const parsed = await z.safeParseAsync(schema, data);
      if (!parsed.success) throw new Error(z.prettifyError(parsed.error));
      return parsed.data;
    };
  }
  if (isStandard(schema)) {
    return async (data) => {
      const parsed = await schema['~standard'].validate(data);
      if (parsed.issues) throw new Error(z.prettifyError(parsed));
      return parsed.value;
    };
  }
  const validator = new Validator(structuredClone(schema), '2020-12', false);
  return async (data) => {
    const { errors } = validator.validate(data);
    if (errors.length > 0) throw new Error(errors.map((at) => `${at.instanceLocation}: ${at.error}`).join('\n'));
    return data;
  };
}

const PROPERTY_NAME = /^[a-zA-Z0-9_.-]{1,64}$/;

/** Why the Messages API would refuse this as a tool's input schema, if it would. */
export function rootProblem(schema: JsonSchema): string | undefined {
  if (schema.type !== 'object' || schema.oneOf || schema.anyOf || schema.allOf) {
    return 'its root must be an object, with no oneOf, anyOf or allOf. Wrap it, as in z.object({ value: ... })';
  }
  const badName = Object.keys(schema.properties ?? {}).find((name) => !PROPERTY_NAME.test(name));
  if (badName === undefined) return undefined;
  return `the property ${JSON.stringify(badName)} must be named with 1 to 64 letters, digits, "_", "." or "-"`;
}
