import { join } from 'node:path';
import { DatabaseSync } from '@photostructure/sqlite';
import { listFiles, queryDb, readFile, runCommand, searchDocs, writeFile } from '../../dist/tools/index.js';
import { folderWith, use } from './support.js';

const TOOLS = [
  ['readFile', (root) => readFile({ root }), { path: 'note.md' }],
  ['listFiles', (root) => listFiles({ root }), {}],
  ['searchDocs', (root) => searchDocs({ root }), { query: 'secret' }],
  ['runCommand', (cwd) => runCommand({ cwd }), { command: 'cat note.md' }],
  ['writeFile', (root) => writeFile({ root }), { path: 'new.md', content: 'Hi' }],
  ['queryDb', (file) => queryDb({ file }), { sql: 'SELECT name FROM sqlite_schema' }],
];

const tenants = () =>
  folderWith({ 'acme/note.md': 'secret acme', 'acme/acme': '', 'bolt/note.md': 'secret bolt', 'bolt/bolt': '' });

test.each(TOOLS.slice(0, 4))("%s shows each tenant its own files and no other's", async (_, make, input) => {
  const folder = tenants();
  const tool = make(({ tenant }) => join(folder, tenant));
  for (const tenant of ['acme', 'bolt', 'acme']) {
    expect((await use(tool, input, { context: { tenant } })).match(/acme|bolt/g)).toEqual([tenant]);
  }
});

test('each tenant writes its own files and queries its own database', async () => {
  const folder = tenants();
  const write = writeFile({ root: (tenant) => Promise.resolve(join(folder, tenant)) });
  const query = queryDb({ file: (tenant: string) => join(folder, `${tenant}.db`) });
  for (const context of ['acme', 'bolt']) {
    const database = new DatabaseSync(join(folder, `${context}.db`));
    database.exec(`CREATE TABLE ${context} (id)`);
    database.close();
    expect(await use(write, { path: 'new.md', content: 'Hi' }, { context })).toMatch(/^Created/);
    expect(await use(query, { sql: 'SELECT name FROM sqlite_schema' }, { context })).toContain(context);
  }
});

test.each(TOOLS)('%s fails without a path, and shows the model none', async (name, make, input) => {
  const folder = tenants();
  const wrongKind = join(folder, name === 'queryDb' ? 'acme' : 'acme/note.md');
  const places = [({ tenant }) => tenant, () => undefined, () => '', () => join(folder, 'gone'), () => wrongKind];
  for (const place of places) {
    const error = await use(make(place), input).catch((thrown) => thrown);
    expect(error).toMatchObject({ name: 'ToolError', message: expect.stringMatching(/^The tool's \w+ for this run/) });
    expect(error.message).not.toContain(folder);
  }
});
