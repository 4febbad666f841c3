// Checks that each link between pages leads to a file and a heading, and each command in them has its verb and options.
import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { findTokens, listPages } from './manual.js';

const toAnchor = ({ text }) =>
  text
    .toLowerCase()
    .replaceAll(/[^\w -]/g, '')
    .replaceAll(' ', '-');

function* findBrokenLinks(page) {
  for (const { href } of findTokens(page, 'link', 'image')) {
    if (URL.canParse(href)) continue;
    const [path, anchor] = href.split('#');
    const target = path ? join(dirname(page), path) : page;
    if (!existsSync(target) || (anchor && !findTokens(target, 'heading').map(toAnchor).includes(anchor))) yield href;
  }
}

const helps = new Map();

function readHelp(verb) {
  const ask = () => execFileSync('node', ['dist/cli/main.js', ...verb.split(' '), '--help'], { encoding: 'utf8' });
  if (!helps.has(verb)) helps.set(verb, ask());
  return helps.get(verb);
}

function* findWrongCommands(page) {
  const code = findTokens(page, 'code', 'codespan').filter(({ lang = 'sh' }) => lang === 'sh');
  for (const { text } of code) {
    const unquoted = text.replaceAll(/\\\n|"[^"]*"|'[^']*'/g, '');
    for (const [command, verb, rest] of unquoted.matchAll(/(?<![\w/])longhaul (schedule [a-z]+|[a-z]+)([^|&>#\n]*)/g)) {
      const words = readHelp(verb).split(/[\s,|]+/);
      const isVerb = words.slice(2).join(' ').startsWith(`${verb} `);
      if (!isVerb || (rest.match(/(?<= )--[\w-]+/g) ?? []).some((option) => !words.includes(option))) yield command;
    }
  }
}

for (const page of listPages()) {
  for (const wrong of [...findBrokenLinks(page), ...findWrongCommands(page)]) {
    console.error(`${page}: there is no ${wrong}`);
    process.exitCode = 1;
  }
}
