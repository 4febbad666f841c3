import { randomBytes } from 'node:crypto';
import { truncateSync } from 'node:fs';
import { join } from 'node:path';
import sharp from 'sharp';
import { content } from '../../dist/agent/returns.js';
import { toContent } from '../../dist/calls/result.js';
import { readAttachment } from '../../dist/table/attach.js';
import { preparePrompt } from '../../dist/client/prompt.js';
import { payloadLimits } from '../../dist/log/size.js';
import { readFile } from '../../dist/tools/index.js';
import { failure, folderWith, PNG, use } from '../tools/support.js';

const PDF = '%PDF-1.4\n1 0 obj<</Type/Catalog>>endobj\ntrailer<</Root 1 0 R>>\n%%EOF\n';
const base64 = (bytes, media_type) => ({ type: 'base64', media_type, data: Buffer.from(bytes).toString('base64') });
const image = (bytes, type = 'image/png') => ({ type: 'image', source: base64(bytes, type) });
const pdf = (bytes) => ({ type: 'document', source: base64(bytes, 'application/pdf'), title: 'a.pdf' });
const text = (words) => ({ type: 'text', text: words });
const plain = (width, height, background = 'red') => sharp({ create: { width, height, channels: 4, background } });
const noise = (side) => sharp(randomBytes(side * side * 3), { raw: { width: side, height: side, channels: 3 } });
const open = (block) => sharp(Buffer.from(block.source.data, 'base64'));
const prepare = (prompt, storage = true) => preparePrompt(prompt, 'prompt', payloadLimits(storage));
const refusal = (message) => failure('UsageError', message);

describe('a prompt', () => {
  test('keeps its form, and only what the API knows', async () => {
    expect(await prepare('Hi')).toBe('Hi');
    expect(await prepare(['a', ' ', { ...text('b\ud83d'), cache_control: {} }])).toEqual([text('a'), text('b\ufffd')]);
    const linked = [
      { type: 'image', source: { type: 'url', url: 'https://example.com/a.png' } },
      { type: 'document', source: { type: 'file', file_id: 'file_1' }, title: 'T', context: 'C' },
      pdf(PDF),
    ];
    expect(await prepare(linked.map((block) => ({ ...block, id: 1 })))).toEqual(linked);
    expect(await prepare([image(PDF), pdf(PNG)])).toEqual([{ ...pdf(PDF), title: undefined }, image(PNG)]);
  });

  test.each(['png', 'jpeg', 'gif', 'webp'])('keeps a small %s as it is, and refuses half of one', async (format) => {
    const bytes = await noise(100).toFormat(format).toBuffer();
    expect(await prepare([image(bytes, 'image/bmp')])).toEqual([image(bytes, `image/${format}`)]);
    const half = image(bytes.subarray(0, bytes.length / 2));
    await expect(prepare(['See', half])).rejects.toMatchObject(refusal(/^Block 2 .*cut off/));
  });

  test('scales a photo down, the right way up', async () => {
    const [block] = await prepare([image(await plain(4000, 1000).jpeg().withMetadata({ orientation: 6 }).toBuffer())]);
    expect(await open(block).metadata()).toMatchObject({ format: 'jpeg', width: 500, height: 2000 });
  });

  test('keeps the colour and transparency of a long screenshot, whatever its colour space', async () => {
    const source = () => plain(10, 9000, '#ff000080');
    for (const each of [source(), source().toColourspace('rgb16')]) {
      const [block] = await prepare([image(await each.png().toBuffer())]);
      const [red, green, , alpha] = await open(block).raw().toBuffer();
      expect([block.source.media_type, red > 250, green, Math.round(alpha / 25.5)]).toEqual(['image/png', true, 0, 5]);
    }
    for (const space of ['b-w', 'cmyk']) {
      const [block] = await prepare([image(await plain(3000, 30).toColourspace(space).jpeg().toBuffer())]);
      expect(await open(block).metadata()).toMatchObject({ width: 2000, space: 'srgb' });
    }
  });

  test('shares its bytes among its images', async () => {
    const large = image(await noise(900).png().toBuffer());
    const blocks = await prepare([large, image(PNG), large], false);
    expect(blocks[1]).toEqual(image(PNG));
    expect(JSON.stringify(blocks).length).toBeLessThanOrEqual(800e3);
    await expect(prepare(Array(20).fill(large), false)).rejects.toMatchObject(refusal(/Block 1 .*even scaled/));
  });

  test.each([
    [/is empty/, ' '],
    [/is empty/, []],
    [/is empty/, ['', text('\n')]],
    [/must be a string/, { text: 'Hi' }],
    [/Block 2 .*not a string/, ['a', null]],
    [/Block 1 .*not a string/, [{ type: 'tool_use' }]],
    [/source\.url/, [{ type: 'image', source: { type: 'url', url: 'a.png' } }]],
    [/not base64/, [{ type: 'image', source: { type: 'base64', data: 'data:image/png;base64,AA==' } }]],
    [/unknown type/, [image('hello')]],
    [/"a.pdf".*cut off/, [pdf(PDF.slice(0, 40))]],
    [/"a.pdf".*encrypted/, [pdf(PDF.replace('/Root', '/Encrypt 2 0 R/Root'))]],
    [/"a.pdf".*800000/, [image(PNG), pdf(PDF.repeat(10_000))]],
    [/limit is 100\b/, Array(101).fill(image(PNG))],
    [/limit is 800000/, 'é'.repeat(400_001)],
  ])('is refused: %s', async (message, prompt) => {
    await expect(prepare(prompt, false)).rejects.toMatchObject(refusal(message));
  });

  test('refuses an image with too many pixels before it decodes them', async () => {
    const bytes = await plain(8, 8).jpeg().toBuffer();
    bytes.writeUInt32BE(0x7000_7000, bytes.indexOf('ffc0', 0, 'hex') + 5);
    await expect(prepare([image(bytes)])).rejects.toMatchObject(refusal(/million pixels/));
  });
});

describe('an attachment', () => {
  const attach = (bytes) => readAttachment(join(folderWith({ 'a.txt': bytes }), 'a.txt'));

  test('is text however it was saved', async () => {
    const utf16 = () => Buffer.from('\ufeffGIFT é\r\nb', 'utf16le');
    const source = { type: 'text', media_type: 'text/plain', data: 'GIFT é\nb' };
    for (const bytes of ['GIFT é\nb', '\ufeffGIFT é\r\nb', 'GIFT é\rb', utf16(), utf16().swap16()]) {
      expect(await attach(bytes)).toEqual({ type: 'document', source, title: 'a.txt' });
    }
  });

  test('has the type of its bytes, and is refused by its name', async () => {
    expect(await prepare([await attach(PNG), await attach(PDF)])).toEqual([
      image(PNG),
      { ...pdf(PDF), title: 'a.txt' },
    ]);
    await expect(prepare([await attach(PNG.subarray(0, 45))])).rejects.toMatchObject(refusal(/"a.txt"/));
    const folder = folderWith({
      empty: '',
      blank: '\ufeff\n',
      binary: 'PK\0\0',
      latin: Buffer.of(0xe9),
      'in/a': '',
      huge: '',
    });
    truncateSync(join(folder, 'huge'), 101e6);
    const flaws = {
      empty: 'empty',
      blank: 'empty',
      binary: 'Convert',
      latin: 'UTF-8',
      in: 'folder',
      huge: 'MB',
      no: 'no such',
    };
    for (const [name, flaw] of Object.entries(flaws)) {
      await expect(readAttachment(join(folder, name))).rejects.toMatchObject(refusal(`/${name}\\b.*${flaw}`));
    }
  });
});

describe('a result', () => {
  test('has a large photo from read_file scaled', async () => {
    const root = folderWith({ 'a.jpg': await noise(2200).jpeg({ quality: 100 }).toBuffer() });
    const [block] = await toContent(await use(readFile({ root }), { path: 'a.jpg' }), 1e6);
    expect([block.source.media_type, block.source.data.length <= 1e6]).toEqual(['image/jpeg', true]);
  });

  test('has a note in place of a damaged image', async () => {
    const blocks = await toContent(content([image(PNG.subarray(0, 45)), image(PNG)]), 1e6);
    expect(blocks).toEqual([text('[This image is left out, because it is damaged or cut off.]'), image(PNG)]);
  });
});

describe('a PDF', () => {
  const BINARY = PDF.replace('\n', '\n%\xe2\xe3\xcf\xd3\n');
  const bytesOf = (text) => Buffer.from(text, 'latin1');

  test.each([
    ['a line break before it', '\r\n', ''],
    ['a byte order mark before it', '\xef\xbb\xbf', ''],
    ["a server's warning before it", `<b>Warning</b>: ${'no such index. '.repeat(100)}\n`, ''],
    ['padding after it', '', '\0'.repeat(9000)],
    ['a page after it, and spaces before it', '  ', `<html>${'<p>Thanks</p>'.repeat(900)}</html>`],
  ])('with %s is sent without that', async (_, before, after) => {
    for (const whole of [PDF, BINARY]) {
      const bytes = bytesOf(before + whole + after);
      const root = folderWith({ 'a.pdf': bytes });
      const blocks = [
        await prepare([await readAttachment(join(root, 'a.pdf')), pdf(bytes)]),
        await toContent(await use(readFile({ root }), { path: 'a.pdf' }), 1e6),
        await toContent(content([pdf(bytes)]), 1e6),
      ];
      const sent = blocks.flat().map(({ source }) => [source.media_type, atob(source.data).trimEnd()]);
      expect(sent).toEqual(Array(4).fill(['application/pdf', whole.trimEnd()]));
    }
  });

  test('whose later version is cut off is refused', async () => {
    const cut = pdf(`${PDF}2 0 obj<<>>stream\n${'x'.repeat(9000)}`);
    await expect(prepare([cut])).rejects.toMatchObject(refusal(/cut off/));
  });

  test.each(['A PDF starts with %PDF-1.4\nand ends with %%EOF', `An example:\n\n${PDF}\nThat is all.`])(
    'that a text only quotes is none: %j',
    async (words) => {
      expect((await readAttachment(join(folderWith({ a: words }), 'a'))).source.data).toBe(words);
    },
  );
});
