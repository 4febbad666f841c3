import { read, refusal } from './support.js';

const BODY = { template: '{{body}}' };
const contexts = async (...file) => (await read(...file)).rows.map(({ context }) => context);
/** A batch whose table was stored before these doubts were looked for. */
const OLD = { findEarlier: async () => ({ table: { columns: [] } }) };

const BANK = '2027-01-01,Tea shop,-3.00\n2027-01-02,Bus,-2.00\n2027-01-03,Rent,-500.00\n';
const SWALLOWING = 'id\tbody\n1\t"Come in.\n2\tIt rained.\n3\tIt is 27"\n4\tFine.\n';
const ESCAPED = 'id,body\n1,"He said \\"hi\\""\n';

describe('a header', () => {
  test.each([
    BANK,
    '1,Lamp broke\n2,Late\n',
    'T-1;Lamp broke\nT-2;Late\n',
    'Ada\tada@example.com\nBob\tbob@example.com\n',
    'https://example.com/a\nhttps://example.com/b\n',
    'Ada,"$1,200.00"\nBob,$3.00\n',
    'The lamp is broken.\nMy order was late.\n',
  ])('that looks like data is refused, and --no-header runs it: %j', async (text) => {
    await expect(read('a.csv', text, { template: 'Go.' })).rejects.toMatchObject(refusal(/Line 1 .* --no-header/));
    const lines = text.trim().split('\n').length;
    expect((await read('a.csv', text, { header: false })).count).toBe(lines);
    expect((await read('a.csv', text, { header: true })).count).toBe(lines - 1);
  });

  test.each([
    'name,2023,2024\nAda,5,6\n',
    'item,2027-01-01\nTea,3\n',
    'id,1,size\n7,2,3\n',
    ',0,body\nx,y,z\n',
    'sku_1\nAB-2\n',
  ])('may hold numbers: %j', async (text) => expect((await read('a.csv', text)).count).toBe(1));

  test('that nothing proves is named to the user', async () => {
    expect((await read('a.csv', 'Ada,London\nBob,Paris\n')).notes).toEqual([
      expect.stringMatching(/Line 1 .* header: "Ada", "London".*--no-header/),
    ]);
    expect((await read('a.csv', 'id,body\n1,a\n', BODY)).notes).toEqual([]);
  });

  test('may be missing, and columns are then named by their place', async () => {
    const options = { header: false, template: '{{Column 2}}', key: 'column 1' };
    expect((await read('a.csv', `sep=;\n\n7;Tea;\n8;Bus;x\n`, options)).rows).toMatchObject([
      { key: '7', prompt: 'Tea' },
      { key: '8', prompt: 'Bus', context: { 'column 3': 'x' } },
    ]);
    await expect(read('a.csv', '1,a\n2,b, c\n', options)).rejects.toMatchObject(refusal(/Line 2 .* more cells/));
    await expect(read('a.csv', BANK, BODY)).rejects.toMatchObject(refusal(/no column "body".*--no-header/));
  });

  test.each([
    ['Report,Tickets\nPeriod,May\n', [BODY, { key: 'id' }]],
    ['Account,12345\n', [BODY]],
    ['Account,12345\nCurrency,EUR\n\n', [BODY, {}]],
    ['Report,Tickets\n,\n', [BODY, {}]],
    ['Report:,Tickets\nPeriod:,May\n', [BODY, {}]],
  ])('is found under lines of its own width: %j', async (above, ways) => {
    for (const options of ways) {
      const { rows, notes } = await read('a.csv', `${above}id,body\n1,a\n2,b\n`, options);
      expect(rows.map(({ context }) => context)).toEqual([
        { id: '1', body: 'a' },
        { id: '2', body: 'b' },
      ]);
      expect(notes).toEqual([expect.stringMatching(/what is above it gets no run/)]);
    }
  });

  test.each(['name,score\nAda,3\n\nBob,absent\nCy,4\n', 'name,score\n\nAda,N/A\nBob,3\nCy,4\n'])(
    'is no row of words after a gap: %j',
    async (text) =>
      expect(await read('a.csv', text)).toMatchObject({ count: 3, table: { columns: ['name', 'score'] } }),
  );

  test('is found under the names of groups of columns', async () => {
    expect(await contexts('a.csv', 'Who,,What\nid,name,usd\n1,Ada,3\n')).toEqual([{ id: '1', name: 'Ada', usd: '3' }]);
  });

  test('may repeat a name', async () => {
    const text = 'Key,Labels,body,Labels,Labels (2)\nAB-1,auth,Fails,web,x\n';
    expect(await read('a.csv', text, BODY)).toMatchObject({
      table: { headings: ['Key', 'Labels', 'body', 'Labels', 'Labels (2)'] },
      rows: [{ prompt: 'Fails', context: { 'Labels (1)': 'auth', 'Labels (3)': 'web', 'Labels (2)': 'x' } }],
    });
    expect((await read('a.csv', text, { template: '{{labels (1)}}' })).prompts).toEqual(['auth']);
  });
});

describe('quotes', () => {
  test.each([
    ['a.csv', ESCAPED, ['He said "hi"']],
    ['a.csv', 'id,body\n1,"a \\"b\\", c\nd"\n2,"27\\""\n3,"C:\\\\"\n', ['a "b", c\nd', '27"', 'C:\\']],
    ['a.csv', 'id,body\n1,He said \\"hi\\"\n2,C:\\temp\n', ['He said "hi"', 'C:\\temp']],
    ['a.tsv', 'id\tbody\n1\t"\\"Hi\\""\n', ['"Hi"']],
    ['a.csv', 'id,body\n1,"C:\\temp\\"\n2,"{""a"":""\\""b\\""""}"\n', ['C:\\temp\\', '{"a":"\\"b\\""}']],
    ['a.tsv', 'id\tbody\n1\t{"a":"\\"b\\""}\n', ['{"a":"\\"b\\""}']],
    ['a.tsv', 'id\tbody\n1\t"Come in.\n2\tIt rained.\n', ['"Come in.', 'It rained.']],
    ['a.csv', 'id\tbody\n1\t"Come in.\n2\t"No," he said.\n3\t"Bye"\n', ['"Come in.', '"No," he said.', '"Bye"']],
    ['a.tsv', 'id\tbody\n1\t"One\ntwo ""2"""\n2\t"a\tb"\n', ['One\ntwo "2"', 'a\tb']],
    ['a.tsv', 'id\tbody\tn\n1\t"if x:\n\treturn"\t2\n', ['if x:\n\treturn']],
  ])('are read as %s means them: %j', async (name, text, prompts) => {
    expect((await read(name, text, BODY)).prompts).toEqual(prompts);
  });

  test.each([
    [SWALLOWING, 'none', ['"Come in.', 'It rained.', 'It is 27"', 'Fine.']],
    [SWALLOWING, 'double', ['Come in.\n2\tIt rained.\n3\tIt is 27', 'Fine.']],
    ['id\tbody\tnote\n1\t"a\tx\n2\tb\n3\tc"\ty\n', 'none', ['"a', 'b', 'c"']],
    ['id\tbody\n1\t"a \\"b\\" \\\\ \\n"\n', 'backslash', ['a "b" \\ \\n']],
  ])('that are in doubt are refused, until the user says: %j', async (text, quotes, prompts) => {
    await expect(read('a.tsv', text, BODY)).rejects.toMatchObject(refusal(`Line 2 .* --quotes ${quotes}`));
    expect((await read('a.tsv', text, { ...BODY, quotes })).prompts).toEqual(prompts);
  });

  test('keep their backslash across the pieces of a long file', async () => {
    const { prompts } = await read('a.csv', `body\n${'"\\"\\\\\\"x"\n'.repeat(9999)}`.replaceAll('x', 'xy'), BODY);
    expect([prompts.length, new Set(prompts)]).toEqual([9999, new Set(['"\\"xy'])]);
  });
});

describe('a JSON array', () => {
  const ITEMS = [
    { id: 1, body: 'Lamp\n"broke" 😀', tags: ['a'] },
    { id: 2, body: 'Late' },
  ];
  const INDENTED = JSON.stringify(ITEMS, null, 2);

  test.each(['a.json', 'a.txt', 'a.jsonl', 'a.csv', 'a'])('is a run for each item, also as %s', async (name) => {
    const lines = `[${ITEMS.map((item) => JSON.stringify(item)).join(',\n')}]`;
    for (const text of [
      INDENTED,
      JSON.stringify(ITEMS),
      lines,
      `\ufeff\n${INDENTED}\r\n`,
      `\`\`\`json\n${INDENTED}\n\`\`\``,
    ]) {
      expect(await contexts(name, text)).toEqual(ITEMS);
    }
  });

  test('may hold prompts', async () => {
    expect((await read('a.json', '[\n "a",\n "b"\n]')).prompts).toEqual(['a', 'b']);
    expect((await read('a.json', '["a", 7]', { template: 'Say {{item}}' })).prompts).toEqual(['Say a', 'Say 7']);
  });

  test('keeps the digits of a key and of a long integer', async () => {
    const text = '[{"ID":1.10,"n":[12345678901234567890,1.50],"__proto__":{"id":2.0}}]';
    const [row] = (await read('a.json', text, { key: 'id' })).rows;
    expect(JSON.stringify(row.context)).toBe('{"id":"1.10","n":["12345678901234567890",1.5],"__proto__":{"id":2}}');
  });

  test.each([
    ['a.json', JSON.stringify({ items: ITEMS }, null, 2), /not a JSON array.*jq/],
    ['a.json', JSON.stringify({ items: ITEMS }), /not a JSON array.*jq/],
    ['a.txt', JSON.stringify({ items: ITEMS }, null, 2), /not a JSON array/],
    ['a.txt', ITEMS.map((item) => JSON.stringify(item, null, 2)).join('\n'), /jq -s/],
    ['a.txt', INDENTED.slice(0, -1), /cut off at item 3/],
    ['a.txt', INDENTED.replace('"Late"', 'Late'), /not JSON at item 2/],
    ['a.json', `${INDENTED}\n${INDENTED}`, /not JSON at item 3/],
    ['a.json', '[]', /no rows/],
    ['a.json', '', /no rows/],
    ['a.json', '["a", null]', /Item 2 .* empty prompt/],
    ['a.json', '['.repeat(9000), /nested/],
    ['a.json', `["${'a'.repeat(9e6)}"]`, /Item 1 .* over/],
  ])('mistake %# in %s is refused', async (name, text, message) => {
    await expect(read(name, text)).rejects.toMatchObject(refusal(message));
  });

  test.each([
    '[urgent] Call Ada\n[later] Call Bob',
    '[1] Read\n[2] Write',
    '[1,2]\n[3,4]',
    '{"a":1}\n{"a":2}',
    '{name} a\nb',
  ])('is not mistaken in lines of prompts: %j', async (text) =>
    expect((await read('a.txt', text)).prompts).toEqual(text.split('\n')),
  );
});

describe('a batch reads its file as it did before', () => {
  test.each([
    [BANK, [{ '2027-01-01': '2027-01-02' }, { '2027-01-01': '2027-01-03' }]],
    ['Report,Tickets\n\nid,body\n1,a\n', [{ Report: 'id' }, { Report: '1' }]],
    [ESCAPED, [{ body: '"He said \\"hi\\""' }]],
    [SWALLOWING, [{ id: '1' }, { id: '4' }]],
  ])('at each later launch: %j', async (text, expected) => {
    const { table } = await read('a.csv', text, OLD);
    for (const options of [OLD, { findEarlier: async () => ({ table }) }]) {
      expect(await contexts('a.csv', text, options)).toMatchObject(expected);
    }
  });

  test('as lines, if that was the same file', async () => {
    const from = (firstPrompt) => ({ findEarlier: async () => ({ firstPrompt }) });
    expect(await read('a.json', '[\n"a"\n]', from('['))).toMatchObject({
      prompts: ['[', '"a"', ']'],
      notes: [expect.stringMatching(/use another id/)],
    });
    expect((await read('a.json', '[\n"a"\n]', from('Hello'))).prompts).toEqual(['a']);
  });

  test('with the options that it was given, and with no others', async () => {
    const after = async (...file) => {
      const { table } = await read(...file);
      return { findEarlier: async () => ({ table }) };
    };
    expect((await read('a.csv', BANK, await after('a.csv', BANK, { header: false }))).count).toBe(3);
    const clean = await after('a.csv', 'id,body\n1,a\n');
    expect((await read('a.csv', ESCAPED, { ...BODY, ...clean })).prompts).toEqual(['He said "hi"']);
  });
});
