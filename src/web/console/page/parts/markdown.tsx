/** Elements are made from marked's tokens and never from its HTML, so markup in the text stays text. */
import { lexer, type MarkedToken, type Token, type Tokens } from 'marked';
import { type ComponentChildren, h } from 'preact';
import { useMemo } from 'preact/hooks';
import { revealInProse } from '../../../../common/invisible.js';
import { Text } from './text.js';

/** Parsing can take quadratic time, and a live reply is parsed again with each piece. */
const MAX_CHARS = 50_000;

export function Markdown({ children: text }: { children: string }) {
  return useMemo(() => {
    try {
      if (text.length > MAX_CHARS) return <Text>{text}</Text>;
      return <div class="markdown">{draw(lexer(text, { gfm: true, breaks: true }))}</div>;
    } catch {
      // Thousands of nested quotes overflow the stack.
      return <Text>{text}</Text>;
    }
  }, [text]);
}

const draw = (tokens: Token[]): ComponentChildren => (tokens as MarkedToken[]).map(drawToken);

function drawToken(token: MarkedToken): ComponentChildren {
  switch (token.type) {
    case 'text':
      return token.tokens ? draw(token.tokens) : revealInProse(decodeEntities(token.text));
    case 'escape':
      return token.text;
    case 'paragraph':
      return <p dir="auto">{draw(token.tokens)}</p>;
    case 'heading':
      return h(token.depth < 3 ? 'h3' : 'h4', { dir: 'auto' }, draw(token.tokens));
    case 'blockquote':
    case 'strong':
    case 'em':
    case 'del':
      return h(token.type, {}, draw(token.tokens));
    case 'br':
    case 'hr':
      return h(token.type, {});
    case 'code':
      return <pre>{revealInProse(token.text)}</pre>;
    case 'codespan':
      return <code>{revealInProse(token.text)}</code>;
    case 'list':
      return token.ordered ? <ol start={Number(token.start)}>{draw(token.items)}</ol> : <ul>{draw(token.items)}</ul>;
    case 'list_item':
      return <li>{draw(token.tokens)}</li>;
    case 'checkbox':
      return token.checked ? '☑ ' : '☐ ';
    case 'table':
      return drawTable(token);
    case 'link':
    case 'image':
      return drawLink(token);
    case 'space':
      return null;
    case 'html':
    case 'def':
      return <span class="text">{revealInProse(token.raw)}</span>;
  }
}

/** marked leaves these to the browser. Only one entity at a time is parsed, so no tag can come of it. */
const decodeEntities = (text: string) =>
  text.replace(/&#?\w+;/g, (entity) => new DOMParser().parseFromString(`<p>${entity}`, 'text/html').body.textContent);

/** An image becomes a link too, because fetching its address could leak what the model has put in it. */
function drawLink({ type, href, tokens, raw }: Tokens.Link | Tokens.Image) {
  if (!/^(https?:\/\/|mailto:)/i.test(href)) return revealInProse(raw);
  return (
    <a href={href} title={href} target="_blank" rel="noreferrer">
      {type === 'image' && 'Image: '}
      {draw(tokens)}
    </a>
  );
}

function drawTable({ header, rows }: Tokens.Table) {
  const drawRow = (cells: Tokens.TableCell[]) => (
    <tr>
      {cells.map((cell) => h(cell.header ? 'th' : 'td', { style: { textAlign: cell.align } }, draw(cell.tokens)))}
    </tr>
  );
  return (
    <div class="table" tabIndex={0}>
      <table>
        <thead>{drawRow(header)}</thead>
        <tbody>{rows.map(drawRow)}</tbody>
      </table>
    </div>
  );
}
