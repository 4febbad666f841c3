import { noteSecret, redact } from './secrets.js';

export function noteKeysOf(client: object): void {
  for (const field of ['apiKey', 'authToken']) {
    const key: unknown = Reflect.get(client, field);
    if (typeof key === 'string') noteSecret(key);
  }
}

/** Text that is fit for the log: well formed, as the API demands, and without the worker's secrets. */
export const sanitise = (text: string): string => redact(text.toWellFormed());
