// Makes the folder `cart` afresh: a small git repository with two bugs, and a test for each.
import { execFileSync } from 'node:child_process';
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

const FILES = {
  'package.json': '{ "type": "module" }\n',
  'CHANGELOG.md': '# Changes\n\n- Add a cart.\n',
  'cart.js': `export const total = (items) => items.reduce((sum, item) => sum + item.cents, 0);

export const discount = (cents, percent) => cents - percent;
`,
  'cart.test.js': `import assert from 'node:assert/strict';
import { test } from 'node:test';
import { discount, total } from './cart.js';

test('the total counts each piece', () => assert.equal(total([{ cents: 250, count: 4 }]), 1000));

test('a discount is a percentage', () => assert.equal(discount(1000, 10), 900));
`,
};

const cwd = fileURLToPath(new URL('cart', import.meta.url));
rmSync(cwd, { recursive: true, force: true });
mkdirSync(cwd);
for (const [name, text] of Object.entries(FILES)) writeFileSync(`${cwd}/${name}`, text);

const SETTINGS = ['-c', 'user.name=Example', '-c', 'user.email=example@localhost', '-c', 'commit.gpgSign=false'];
const git = (...args) => execFileSync('git', [...SETTINGS, ...args], { cwd });
git('init', '--quiet');
git('add', '.');
git('commit', '--quiet', '--message', 'Add a cart');
