// The same agent without a key. The tools are real. The model is a script, which ignores the prompt.
import { defineAgent } from 'longhaul';
import { type Script, scriptedClient, text, textOf, toolCall, toolResults } from 'longhaul/testing';
import { researcher } from './researcher.js';

const WORST_BATCH = 'SELECT batch, 100 * returned / sold AS percent_returned FROM orders ORDER BY 2 DESC LIMIT 1';

const script: Script = (request) => {
  const [figures, rule, ticket] = toolResults(request).map(({ content }) => textOf(content));
  if (figures === undefined) {
    return [toolCall('query_db', { sql: WORST_BATCH }), toolCall('search_docs', { query: 'recall a batch', limit: 1 })];
  }
  if (ticket === undefined)
    return [toolCall('tickets__read_text_file', { path: `${/[A-Z]-\d+/.exec(figures)?.[0]}.txt` })];
  const findings = [`Database: ${figures}`, `Handbook: ${rule}`, `Ticket: ${ticket}`];
  return [text(['A scripted model wrote this, not Claude. It quotes the tools.', ...findings].join('\n\n'))];
};

export default defineAgent({
  ...researcher,
  name: 'scripted-researcher',
  client: scriptedClient(script),
});
