// Reads the project's Markdown pages.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { marked } from 'marked';

export const listPages = () =>
  execFileSync('git', ['ls-files', '--cached', '--others', '--exclude-standard', '*.md', ':!test'], {
    encoding: 'utf8',
  })
    .trim()
    .split('\n');

/** Every token of that type, at any depth, in the page's order. */
export function findTokens(page, ...types) {
  const tokens = [];
  void marked.walkTokens(marked.lexer(readFileSync(page, 'utf8')), (token) => {
    if (types.includes(token.type)) tokens.push(token);
  });
  return tokens;
}

/** A block that begins with a comment such as `// refund.ts` is that file. */
export const fileOf = ({ text }) => /^\/\/ ([\w.-]+\.ts)\n/.exec(text)?.[1];
