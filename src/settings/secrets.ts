// Tells the secrets among the settings from ordinary values, such as a port, a path or a public address.
import { unescape } from 'node:querystring';
import { type Environment, readDotEnv } from './settings.js';

export const REDACTED = '[redacted]';

const SECRET_NAME =
  /(SECRETS?|TOKEN|PASSW(OR)?D|PASSPHRASE|CREDENTIALS?|(API|ACCESS|PRIVATE)KEY|(^|[_.-])(KEYS?|PASS|PWD?|PIN|PAT|AUTH(ORIZATION)?|BEARER|SALT|COOKIE|SIG(NATURE)?))\d*($|[_.-])/i;
const ORDINARY_NAME =
  /PUBLI(C|SHABLE)|(^|_)(ID|NAME|USER|HOST|PORT|DOMAIN|BUCKET|PATH|FILE|DIR|TYPE|MODE|METHOD|PROVIDER|ALGORITHM|HEADER|PREFIX|TTL|EXPIR\w*|LIMIT|LENGTH|MODEL|VERSION|SHA|COMMIT)$/i;
const ORDINARY_VALUE = /^(true|false|yes|no|on|off|none|null|\d?|(~|\.{0,2})\/[\w. /@-]*)$/i;
const URL_VALUE = /^[a-z][\w+.:-]*:\/\//i;

/** Every secret seen so far is kept, because one that was taken out of `.env` may still be in use. */
const patterns = new Map<string, RegExp>();
const noted = new Set<string>();

/** Replaces the secrets of the environment and of `.env`. */
export const redact = (text: string): string => replaceSecrets(text, () => REDACTED);

export function replaceSecrets(text: string, replace: (secret: string) => string): string {
  for (const [name, value = ''] of Object.entries(process.env)) noteSetting(name, value, false);
  // The file is read here because a worker inherits its values, and cannot tell which ones came from it.
  for (const [name, value = ''] of Object.entries(dotEnvIfReadable())) noteSetting(name, value, true);
  // The longest goes first, since one secret may hold another.
  const longestFirst = [...patterns].sort(([a], [b]) => b.length - a.length);
  return longestFirst.reduce((rest, [, pattern]) => rest.replace(pattern, replace), text);
}

/** A secret such as "postgres" or "test" is in ordinary text too, so it is hidden only where it follows `before`. */
export function noteSecret(secret: string, before?: string): void {
  const isDistinct = secret.length >= 12 || (secret.length >= 6 && /[a-z]/i.test(secret) && /[^a-z_-]/i.test(secret));
  if (!secret || !(isDistinct || before)) return;
  for (const form of [secret, JSON.stringify(secret).slice(1, -1)].map(escape)) {
    const source = isDistinct ? form : `${form}(?<=${before}${form})(?!\\w)`;
    const key = isDistinct ? form : `${form} ${before}`;
    if (!patterns.has(key)) patterns.set(key, new RegExp(source, 'g'));
  }
}

function noteSetting(name: string, value: string, isFromFile: boolean): void {
  const setting = `${isFromFile} ${name}=${value}`;
  if (noted.has(setting)) return;
  noted.add(setting);
  noteSecretsInside(value);
  if (URL_VALUE.test(value)) {
    // Whoever has the address of a webhook may use it.
    if (/HOOK|SECRET|PRIVATE/i.test(name) || /hooks?\b/.test(value)) {
      for (const part of value.split(/[/?&=]/).slice(3)) if (looksRandom(part)) noteSecret(part);
    }
  } else if (isSecret(name, value, isFromFile)) {
    noteSecret(value.trim(), `${escape(name)}[\\\\"' ]*[=:][\\\\"' ]*`);
    // A list of keys, or a key of several lines, may be shown in parts.
    for (const part of value.split(/[,\n]|\\n/)) if (/^\s*\w\S{11,}\s*$/.test(part)) noteSecret(part.trim());
  }
}

function isSecret(name: string, value: string, isFromFile: boolean): boolean {
  if (ORDINARY_NAME.test(name) || name === 'PWD') return false;
  // A key in base64 may begin with a slash, as a path does.
  if (SECRET_NAME.test(name)) return !ORDINARY_VALUE.test(value) || /^\/[A-Za-z\d/]{31,}$/.test(value);
  return isFromFile && !ORDINARY_VALUE.test(value) && looksRandom(value);
}

/** Notes the passwords and tokens in URLs and connection strings. */
function noteSecretsInside(value: string): void {
  for (const [, user = '', password = ''] of value.matchAll(/:\/\/([^\s:/]*)(?::(?!\d+[/?])([^\s,]*))?@/g)) {
    for (const form of [password, unescape(password)]) noteSecret(form, `://${escape(user)}:`);
    if (looksRandom(user)) noteSecret(user);
  }
  for (const [, name = '', given = ''] of value.matchAll(/(?:^|[?&; ])([\w-]+)=([^&; ]+)/g)) {
    if (isSecret(name, given, false)) noteSecret(given, `${name}=`);
  }
}

const looksRandom = (value: string) =>
  /^(sk|rk|gh[opsur]|github_pat|glpat|xox[a-z]|whsec|hf)[_-]\S{10}/.test(value) ||
  (value.match(/[a-z\d]{20,}/gi) ?? []).some((run) => /\d/.test(run) && /[a-z]/i.test(run));

const escape = (text: string) => text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');

function dotEnvIfReadable(): Environment {
  try {
    return readDotEnv();
  } catch {
    return {};
  }
}
