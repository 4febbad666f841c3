import { Validator } from '@cfworker/json-schema';
import { z } from 'zod';
import type { JsonSchema } from '../core/spec.js';

export type Schema = z.core.$ZodType | JsonSchema;

const isZod = (schema: Schema): schema is z.core.$ZodType => '_zod' in schema;

/** The schema as the model sees it: for zod its input side, where a field with a default is optional. */
export function toJsonSchema(schema: Schema): JsonSchema {
  const { $schema: _dialect, ...rest } = isZod(schema) ? z.toJSONSchema(schema, { io: 'input' }) : schema;
  return rest;
}

/** A function that returns valid data, transformed by zod, and throws what is wrong with any other. */
export function parserOf(schema: Schema): (data: unknown) => Promise<unknown> {
  if (isZod(schema)) {
    return async (data) => {
      const parsed = await z.safeParseAsync(schema, data);
      if (!parsed.success) throw new Error(z.prettifyError(parsed.error));
      return parsed.data;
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
