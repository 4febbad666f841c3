import { z } from 'zod';
import type { Prompt } from '../client/index.js';

const INLINE_SOURCES = ['base64', 'text', 'content'];
const INLINE_ONLY = 'A file must be in the request itself, as base64 or text. URLs and file ids are not taken.';

/** The API would fetch a URL, and a file id can name any file of the server's account. The client checks the rest. */
const block = z.looseObject({
  type: z.string(),
  source: z.looseObject({ type: z.string().refine((type) => INLINE_SOURCES.includes(type), INLINE_ONLY) }).optional(),
});

export const promptSchema = z
  .union([z.string(), z.array(z.union([z.string(), block]))], 'Give a text, or a list of texts and blocks.')
  .transform((prompt) => prompt as Prompt);
