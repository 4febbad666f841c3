import { rmSync, symlinkSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { searchDocs } from '../../src/tools/index.js';
import { folderWith, toolError, use } from './support.js';

const DOCS = {
  'en.md': '# Returns\nA refund takes five working days.',
  'faq.md': '# Questions\nHow do I sign in? How do I get a password? How do I leave?',
  'ru.md': '# Доставка\nКурьер привозит заказы и ёлки.',
  'fa.md': '# گارانتی\nکتاب‌ها ارسال می‌شود، تا ۱۸ ماه.',
  'zh.txt': '退款需要五个工作日。',
  'ja.txt': 'パスワードを変更してください。',
  'ko.txt': '배송은 이틀 걸립니다.',
  'tr.md': 'İstanbul mağazalarımız açıktır.',
  'hi.md': 'वापसी में पाँच दिन लगते हैं।',
  'utf16.txt': Buffer.from('\ufeffInvoices\r\nare monthly.', 'utf16le'),
};

test.each([
  ['refunded', 'en.md'],
  ['сколько ждать курьера', 'ru.md'],
  ['ЕЛКА', 'ru.md'],
  ['گارانتي', 'fa.md'],
  ['كِتاب', 'fa.md'],
  ['کتابها', 'fa.md'],
  ['میشود', 'fa.md'],
  ['می شود', 'fa.md'],
  ['18', 'fa.md'],
  ['退款多久', 'zh.txt'],
  ['ﾊﾟｽﾜｰﾄﾞ', 'ja.txt'],
  ['배송', 'ko.txt'],
  ['istanbul', 'tr.md'],
  ['magaza', 'tr.md'],
  ['वापसी', 'hi.md'],
  ['invoice', 'utf16.txt'],
  ['how do I get a refund', 'en.md'],
])('ranks first for %s a passage of %s', async (query, path) => {
  expect(await use(searchDocs({ root: folderWith(DOCS) }), { query })).toMatch(new RegExp(`^\\[1\\] ${path}:1`));
});

test('gives the line and the headings of a passage, and takes no comment in code for one', async () => {
  const root = folderWith({ 'a/b.md': '\ufeff# Shop\r\n## Old\r\n```\r\n# code\r\n```\r\n## Tax\r\n\r\nVAT is 20%.' });
  expect(await use(searchDocs({ root }), { query: 'vat' })).toBe('[1] a/b.md:6 > Shop > Tax\n## Tax\n\nVAT is 20%.');
});

test('returns a short passage of a very long line', async () => {
  const root = folderWith({ 'a.txt': `${'hay '.repeat(9000)}needle ${'x'.repeat(9000)}` });
  const result = await use(searchDocs({ root }), { query: 'needle' });
  expect([result.includes('needle'), result.length < 2000]).toEqual([true, true]);
});

test('notices files that were changed, added and removed', async () => {
  const root = folderWith({ 'a.md': 'price ten', 'b.md': 'price six' });
  // File times are coarse, so a quick edit of a new file could leave them as they were.
  utimesSync(join(root, 'a.md'), 1, 1);
  const tool = searchDocs({ root });
  expect(await use(tool, { query: 'price' })).toMatch(/ten[^]*six/);
  writeFileSync(join(root, 'a.md'), 'price two');
  writeFileSync(join(root, 'c.md'), 'price one');
  rmSync(join(root, 'b.md'));
  const [first, second] = await Promise.all([1, 2].map(() => use(tool, { query: 'price' })));
  expect([first.match(/price \w+/g), second]).toEqual([['price two', 'price one'], first]);
});

test('keeps away from secrets and from links that leave its root, and names what it skipped', async () => {
  const files = { '.env': 'key', '.env.txt': 'key', '.longhaul/a.md': 'key', '../out.md': 'key', 'b.txt': 'key\0' };
  const root = join(
    folderWith(Object.fromEntries(Object.entries(files).map(([path, text]) => [`r/${path}`, text]))),
    'r',
  );
  symlinkSync('.env', join(root, 'env.md'));
  symlinkSync('../out.md', join(root, 'out.md'));
  expect(await use(searchDocs({ root }), { query: 'key' })).toMatch(/^No passage.*\n\n\[Not searched: b.txt /);
});

test('says so when its folder is missing or empty', async () => {
  const search = (root) => use(searchDocs({ root }), { query: 'x' });
  await expect(search(folderWith())).rejects.toMatchObject(toolError(/no Markdown/));
  await expect(search(join(folderWith(), 'gone'))).rejects.toMatchObject(toolError(/gone: no such/));
});

test('finds by meaning with an embed function, and embeds a passage only once', async () => {
  const embedded = [];
  const embed = async (texts) => {
    embedded.push(...texts);
    return texts.map((text) => [Number(/refund|money/.test(text)), 0.5]);
  };
  const tool = searchDocs({ root: folderWith(DOCS), embed });
  expect(await use(tool, { query: 'money back' })).toMatch(/^\[1\] en.md/);
  expect(await use(tool, { query: 'курьер' })).toMatch(/^\[1\] ru.md/);
  expect(embedded).toHaveLength(Object.keys(DOCS).length + 2);
});

test('recovers from an embed function that hung or answered wrongly', async () => {
  const cancel = new AbortController();
  const answers = [() => new Promise(() => setImmediate(() => cancel.abort('late'))), () => []];
  const embed = async (texts) => answers.shift()?.() ?? texts.map(() => [1]);
  const tool = searchDocs({ root: folderWith({ 'a.md': 'text' }), embed });
  await expect(use(tool, { query: 'x' }, { signal: cancel.signal })).rejects.toBe('late');
  await expect(use(tool, { query: 'x' })).rejects.toMatchObject(toolError(/one vector for each/));
  expect(await use(tool, { query: 'x' })).toMatch(/a.md/);
});
