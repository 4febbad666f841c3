// Text that a page hides from people is there for a model, if for anybody.
import { DomUtils, parseDocument } from 'htmlparser2';

type Element = ReturnType<typeof DomUtils.findAll>[number];
type Style = Record<string, string | undefined>;

/** A tag, an id and classes, as in `div.note`. Other selectors would need a browser. */
const SIMPLE_SELECTOR = /^([a-z][a-z\d]*)?((?:[.#][\w-]+)*)$/i;
/** Deeper markup would overflow the stack, and is never read as text. */
const MAX_DEPTH = 500;
/** These mean one thing as a colour, and another as a background. */
const KEYWORD = /^(inherit|initial|unset|revert|transparent)/;
/** Unicode has a copy of ASCII that shows as nothing. */
const TAG_CHARACTERS = /[\u{e0000}-\u{e007f}]/gu;

export const withoutTagCharacters = (text: string): string => text.replace(TAG_CHARACTERS, '');

/** Takes out the elements that their own style hides, or a plain rule in the page. */
export function withoutHidden(html: string): string {
  const document = parseDocument(html, { decodeEntities: false });
  cutDeepParts(document);
  const rules = readRules(DomUtils.getElementsByTagName('style', document).map(DomUtils.textContent).join('\n'));
  const styleOf = (element: Element): Style =>
    Object.assign({}, ...findRules(rules, element), readStyle(element.attribs.style ?? '')) as Style;
  // A page may hide all of itself until a script has run.
  const isGone = (element: Element) => !['html', 'body'].includes(element.name) && hides(styleOf(element));
  // A container may have no size of its own, and leave that to its parts.
  const isTiny = (element: Element) =>
    isAtMost(styleOf(element)['font-size'], 1) &&
    !DomUtils.existsOne((part) => !!styleOf(part)['font-size'], element.children);
  const hidden = DomUtils.findAll((element) => isGone(element) || isTiny(element), document);
  hidden.forEach(DomUtils.removeElement);
  return hidden.length > 0 ? DomUtils.getOuterHTML(document, { decodeEntities: false }) : html;
}

function cutDeepParts(node: { children: Element['children'] }, depth = 0): void {
  if (depth >= MAX_DEPTH) node.children = [];
  for (const child of node.children) if ('children' in child) cutDeepParts(child, depth + 1);
}

function hides(style: Style): boolean {
  const { display, visibility, opacity, color, overflow, position = 'static', clip } = style;
  const isFlat = ['height', 'width', 'max-height', 'max-width'].some((side) => isAtMost(style[side], 1));
  const isFarOff = (name: string) => parseFloat(style[name] ?? '') <= -999;
  return (
    display === 'none' ||
    visibility === 'hidden' ||
    visibility === 'collapse' ||
    parseFloat(opacity ?? '') <= 0.01 ||
    (color === 'transparent' && !style['background-clip']) ||
    (!!color && !KEYWORD.test(color) && color === (style['background-color'] ?? style.background)) ||
    (isFlat && (overflow === 'hidden' || !!clip)) ||
    isFarOff('text-indent') ||
    (position !== 'static' && ['left', 'top', 'right'].some(isFarOff))
  );
}

const isAtMost = (length = '', pixels: number) => parseFloat(length) <= (/p[xt]$/.test(length) ? pixels : 0);

function readStyle(declarations: string): Style {
  const pairs = withoutComments(declarations).toLowerCase().replaceAll('!important', '').split(';');
  return Object.fromEntries(pairs.map((pair) => pair.split(':', 2).map((part) => part.trim()))) as Style;
}

const withoutComments = (css: string) => css.replace(/\/\*[^]*?(\*\/|$)/g, '');

interface Rule {
  /** All that an element must have, as `div`, `.note` and `#top`. */
  names: string[];
  style: Style;
  position: number;
}

/** By the last name in their selector. What is inside `@media` and the like holds only sometimes, and is left out. */
function readRules(css: string): Map<string, Rule[]> {
  const rules = new Map<string, Rule[]>();
  const plain = withoutComments(css).replace(/@[^{};]*(;|\{([^{}]*\{[^{}]*\})*[^{}]*\})/g, '');
  for (const [position, block] of plain.split('}').entries()) {
    const [selectors = '', declarations = ''] = block.split('{');
    for (const selector of selectors.split(',').filter((each) => SIMPLE_SELECTOR.test(each.trim()))) {
      const names = selector.trim().split(/(?=[.#])/);
      const last = names.at(-1) ?? '';
      rules.set(last, [...(rules.get(last) ?? []), { names, style: readStyle(declarations), position }]);
    }
  }
  return rules;
}

function findRules(rules: Map<string, Rule[]>, { name, attribs: { id, class: classes = '' } }: Element): Style[] {
  const own = [name, `#${id}`, ...classes.split(/\s+/).map((each) => `.${each}`)];
  return own
    .flatMap((each) => rules.get(each) ?? [])
    .filter(({ names }) => names.every((each) => own.includes(each)))
    .sort((a, b) => a.names.length - b.names.length || a.position - b.position)
    .map(({ style }) => style);
}
