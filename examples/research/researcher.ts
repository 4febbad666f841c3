import { existsSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';
import { DatabaseSync } from '@photostructure/sqlite';
import { type AgentOptions, mcpServer } from 'longhaul';
import { queryDb, searchDocs } from 'longhaul/tools';

const here = (name: string) => fileURLToPath(new URL(name, import.meta.url));
const filesystemServer = createRequire(import.meta.url).resolve(
  '@modelcontextprotocol/server-filesystem/dist/index.js',
);

if (!existsSync(here('shop.db'))) {
  const database = new DatabaseSync(here('shop.db'));
  database.exec(readFileSync(here('shop.sql'), 'utf8'));
  database.close();
}

export const researcher: AgentOptions = {
  name: 'researcher',
  system:
    'You advise a kitchenware shop. Figures are in the database, rules in the handbook, and complaints in the tickets, ' +
    'one file for each batch. Say where each fact comes from.',
  tools: [
    queryDb({ file: here('shop.db') }),
    searchDocs({ root: here('handbook') }),
    mcpServer({
      name: 'tickets',
      command: process.execPath,
      args: [filesystemServer, here('tickets')],
      tools: ['list_allowed_directories', 'list_directory', 'read_text_file'],
    }),
  ],
  budget: { usd: 1 },
};
