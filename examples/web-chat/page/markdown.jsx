import { Marked } from 'marked';
import { memo } from 'react';

/** Whatever the model has read can steer what it writes. So HTML stays text, and an image is only a link. */
const marked = new Marked({
  breaks: true,
  tokenizer: { html: () => undefined, tag: () => undefined },
  walkTokens(token) {
    if (token.type === 'image')
      Object.assign(token, { type: 'link', tokens: [{ type: 'text', text: token.text || token.href }] });
  },
  renderer: {
    // With `false`, the library writes the link.
    link({ href, tokens }) {
      return /^(https?|mailto):/i.test(href) ? false : this.parser.parseInline(tokens);
    },
  },
});

export const Markdown = memo(({ text }) => (
  <div className="markdown" dangerouslySetInnerHTML={{ __html: marked.parse(text) }} />
));
