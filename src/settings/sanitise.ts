import { noteSecret, redact } from './secrets.js';

/** Makes `redact` hide the credentials of a model client. */
export function noteClientKeys(client: object): void {
  for (const field of ['apiKey', 'authToken']) {
    const key: unknown = Reflect.get(client, field);
    if (typeof key === 'string') noteSecret(key);
  }
}

/** Makes text fit for the log: well formed, as the API demands, and without the worker's secrets. */
export const sanitise = (text: string): string => redact(text.toWellFormed());
