/** A URL that somebody else gave word for word cannot carry what the model has read. */
import { unescape } from 'node:querystring';
import { joinText } from '../log/content.js';
import type { Reading } from './readings.js';

/** Shorter values turn up in URLs by chance. */
const MIN_ECHO_CHARS = 3;
/** What may follow a URL in prose, in markup or in JSON. */
const END = /^[.,;:!?*_]*($|[\s"'`<>)\]}\\|]|\P{ASCII})/u;
const PART_OF_URL = /[\w/=%&?.~-]/;

export const isUrl = (value: unknown): value is string =>
  typeof value === 'string' && /^https?:\/\/\S+$/i.test(value) && URL.canParse(value);

/** Every string, number and boolean in a JSON value, as text. */
export function listValues(value: unknown): string[] {
  if (typeof value === 'object') return Object.values(value ?? {}).flatMap(listValues);
  return typeof value === 'string' ? [value] : [JSON.stringify(value) ?? ''];
}

/**
 * The user's word always counts, and so does a URL that has gone out before. A page's counts only if the model had not
 * written the URL first, since a result may repeat what the model has put somewhere.
 */
export async function isVouched(url: string, readings: Reading[]): Promise<boolean> {
  const wasSent = (reading: Reading) =>
    reading.by === 'tool' && reading.isOutbound && listValues(reading.input).includes(url);
  if (readings.some((reading) => (reading.by === 'user' && quotes(reading.text, url)) || wasSent(reading))) return true;

  const gist = toGist(url);
  const first = readings.findIndex((reading) => reading.by === 'model' && gistOf(reading).includes(gist));
  const pages = readings.slice(0, first < 0 ? undefined : first).flatMap((reading) => {
    if (reading.by !== 'tool' || reading.reads !== 'untrusted') return [];
    return reading.wasInformed && !reading.isOutbound && isBuiltFrom(gist, reading.input) ? [] : reading;
  });
  if (pages.some(({ text }) => quotes(text, url))) return true;
  for (const { readWhole } of pages) if (readWhole && quotes(joinText(await readWhole()), url)) return true;
  return false;
}

/** Whether the text has this very URL. A part of a longer one is not enough: its length would be the model's choice. */
function quotes(text: string, url: string): boolean {
  const { origin } = new URL(url);
  return ([origin, `${origin}/`].includes(url) ? [origin, `${origin}/`] : [url]).some((form) => {
    for (let at = text.indexOf(form); at >= 0; at = text.indexOf(form, at + 1)) {
      const isInside = PART_OF_URL.test(text[at - 1] ?? '') && text[at - 2] !== '\\';
      if (!isInside && END.test(text.slice(at + form.length, at + form.length + 10))) return true;
    }
    return false;
  });
}

/** What is left of a text whatever a tool does to its case, its escapes and its punctuation. */
const toGist = (text: string) =>
  unescape(unescape(text))
    .toLowerCase()
    .replace(/https?:|[^\p{L}\p{N}]/gu, '');

const gists = new WeakMap<Reading, string>();

function gistOf(reading: Reading & { by: 'model' }): string {
  if (!gists.has(reading)) gists.set(reading, toGist(listValues(reading.input).join(' ')));
  return gists.get(reading) ?? '';
}

/** A search may answer with a link that has the query in it. */
const isBuiltFrom = (gist: string, input: unknown) =>
  listValues(input)
    .map(toGist)
    .some((value) => value.length >= MIN_ECHO_CHARS && gist.includes(value));
