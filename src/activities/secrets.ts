const SECRET_SETTINGS = [
  'ANTHROPIC_API_KEY',
  'ANTHROPIC_AUTH_TOKEN',
  'OPENAI_API_KEY',
  'TEMPORAL_API_KEY',
  'LONGHAUL_ENCRYPTION_KEY',
];
/** Anything shorter is a placeholder, such as "test", which ordinary text contains too. */
const MIN_SECRET_LENGTH = 12;

const clientKeys = new Set<string>();

export function noteKeysOf(client: object): void {
  for (const field of ['apiKey', 'authToken']) {
    const key: unknown = Reflect.get(client, field);
    if (typeof key === 'string') clientKeys.add(key);
  }
}

/** Text that is fit for the log: well formed, as the API demands, and without the worker's own keys. */
export function sanitise(text: string): string {
  const secrets = [...SECRET_SETTINGS.flatMap((name) => process.env[name]?.split(',') ?? []), ...clientKeys];
  return secrets
    .filter((secret) => secret.length >= MIN_SECRET_LENGTH)
    .reduce((rest, secret) => rest.replaceAll(secret, '[redacted]'), text.toWellFormed());
}
