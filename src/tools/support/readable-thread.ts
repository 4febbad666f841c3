// Runs on a thread of its own: deeply nested markup can take minutes to parse, and must not stall the worker.
import { parentPort, workerData } from 'node:worker_threads';
import { legacyHookDecode, normalizeEncoding } from '@exodus/bytes/encoding.js';
import sniffEncoding from 'html-encoding-sniffer';
import { convert, type SelectorDefinition } from 'html-to-text';
import type { Download } from './download.js';
import { withoutHidden, withoutTagCharacters } from './hidden-text.js';

const UNREADABLE = ['script', 'style', 'noscript', 'template', 'svg', 'iframe', 'img', 'nav', '[hidden]'];
const ONE_LINE = { leadingLineBreaks: 1, trailingLineBreaks: 1 };

/** What a person would read on the page. Text that is not HTML comes as it is, and binary data not at all. */
function readableText({ url, contentType, bytes }: Download): string | undefined {
  const charset = /charset="?([\w:.-]+)/i.exec(contentType)?.[1];
  const isHtml = contentType
    ? /^[^;]*html/i.test(contentType)
    : /^\s*</.test(new TextDecoder().decode(bytes.subarray(0, 100)));
  const encoding = isHtml
    ? sniffEncoding(bytes, { transportLayerEncodingLabel: charset, defaultEncoding: 'UTF-8' })
    : normalizeEncoding(charset ?? '');
  const text = legacyHookDecode(bytes, encoding?.toLowerCase() ?? 'utf-8');
  if (text.slice(0, 8000).includes('\0')) return undefined;
  return withoutTagCharacters(isHtml ? htmlToText(withoutHidden(text), url) : text.replaceAll('\r\n', '\n'));
}

function htmlToText(html: string, url: string): string {
  const absolute = (href: string) => (URL.canParse(href, url) ? new URL(href, url).href : href);
  const selectors: SelectorDefinition[] = [
    ...UNREADABLE.map((selector) => ({ selector, format: 'skip' })),
    ...[1, 2, 3, 4, 5, 6].map((level) => ({ selector: `h${level}`, options: { uppercase: false } })),
    { selector: 'a', options: { pathRewrite: absolute, hideLinkHrefIfSameAsText: true } },
    { selector: 'a[href^="#"]', format: 'inline' },
    ...['title', 'dt', 'dd', 'tr'].map((selector) => ({ selector, format: 'block', options: ONE_LINE })),
    ...['td', 'th'].map((selector) => ({ selector, format: 'inlineSurround', options: { suffix: ' | ' } })),
  ];
  // With no base element the whole document is read, and its title with it.
  return convert(html, { wordwrap: false, selectors, baseElements: { selectors: [] }, limits: { maxDepth: 200 } });
}

parentPort?.postMessage(readableText(workerData as Download));
