/** A URL that somebody else gave word for word cannot carry what the model has read. */
import { unescape } from 'node:querystring';
import { listValues } from '../common/json.js';
import { joinText } from '../log/content.js';
import type { Reading } from './readings.js';

type ToolReading = Reading & { by: 'tool' };

/** A URL in one field of a call's input. */
export interface Target {
  tool: string;
  field: string;
  url: string;
}

/** Shorter values turn up in URLs by chance. */
const MIN_ECHO_CHARS = 3;
/** What may follow a URL in prose, in markup or in JSON. */
const END = /^[.,;:!?*_]*($|[\s"'`<>)\]}\\|]|\P{ASCII})/u;
const PART_OF_URL = /[\w/=%&?.~-]/;

export const isUrl = (value: unknown): value is string =>
  typeof value === 'string' && /^https?:\/\/\S+$/i.test(value) && URL.canParse(value);

/**
 * The user's word always counts, and so does a URL that has gone the same way before. A page's counts only if the
 * model had not written the URL first, since a result may repeat what the model has put somewhere.
 */
export async function isVouched(target: Target, readings: Reading[]): Promise<boolean> {
  const { url } = target;
  const forms = listForms(url);
  // People leave the scheme out.
  const typed = forms.flatMap((form) => [form, form.replace(/^https:\/\/(?=[^/]+\.)/, '')]);
  if (readings.some((each) => (each.by === 'user' ? quotes(each.text, typed) : wasSent(target, each)))) return true;

  const gist = toGist(url);
  const first = readings.findIndex((reading) => reading.by === 'model' && gistOf(reading).includes(gist));
  const results = readings.slice(0, first < 0 ? undefined : first).filter((reading) => reading.by === 'tool');
  const pages = results.filter(({ reads }) => reads === 'untrusted');
  const counts = (page: ToolReading, text: string) =>
    quotes(text, forms) && !mayEcho(url, page, results.slice(0, results.indexOf(page)));
  if (pages.some((page) => counts(page, page.text))) return true;
  for (const page of pages) if (page.readWhole && counts(page, joinText(await page.readWhole()))) return true;
  return false;
}

/** A URL in the body of a message has gone to its recipient, and not to the URL's own site. */
function wasSent({ tool, field, url }: Target, reading: Reading): boolean {
  if (reading.by !== 'tool' || reading.tool !== tool || !reading.hasSucceeded) return false;
  return listValues(Reflect.get(Object(reading.input), field)).includes(url);
}

function listForms(url: string): string[] {
  const { origin } = new URL(url);
  return [origin, `${origin}/`].includes(url) ? [origin, `${origin}/`] : [url];
}

/** Whether the text has this very URL. A part of a longer one is not enough: its length would be the model's choice. */
function quotes(text: string, forms: string[]): boolean {
  return forms.some((form) => {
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

const listGists = (input: unknown) => listValues(input).map(toGist);

const gists = new WeakMap<Reading, string>();

/** An outbound call's own site is left out. Otherwise a page's link to the page above it would seem to be the model's. */
function gistOf(reading: Reading & { by: 'model' }): string {
  const trim = (value: string) => (reading.isOutbound && isUrl(value) ? value.replace(/\/\/[^/?#]*/, '') : value);
  if (!gists.has(reading)) gists.set(reading, toGist(listValues(reading.input).map(trim).join(' ')));
  return gists.get(reading) ?? '';
}

/** Whether the result may have made the URL from the model's words: those of its own call, or of an earlier write. */
function mayEcho(url: string, page: ToolReading, earlier: ToolReading[]): boolean {
  // What goes out has been approved, or was no secret.
  if (page.isOutbound) return false;
  const own = listGists(page.input);
  const written = earlier.flatMap(({ mayWrite, wasInformed, input }) =>
    mayWrite && wasInformed ? listGists(input) : [],
  );
  // A file or a ticket that the model has changed may say anything.
  if (own.some((name) => name && written.includes(name))) return true;

  const asked = page.wasInformed ? own : [];
  const { hostname, searchParams } = new URL(url);
  // A domain has to be registered first, so it cannot be made of a secret.
  const [gist, domain] = [toGist(url), toGist(hostname.split('.').slice(-2).join(''))];
  const isLong = (value: string) => value.length >= MIN_ECHO_CHARS;
  return (
    [...asked, ...written].some((value) => isLong(value) && gist.includes(value) && !domain.includes(value)) ||
    listGists([...searchParams.values()]).some((value) => isLong(value) && asked.join('').includes(value))
  );
}
