// The same agents without a key. A script takes the place of both models, and ignores your prompt.
import { type Script, scriptedClient, text, textOf, toolCall, toolResults } from 'longhaul/testing';
import { defineResearcher } from './researcher.js';

const PROGRAM = `const all = await tools.tickets({});
const verdicts = await Promise.all(all.map(({ text }) => tools.reader({ prompt: text })));
const unsafe = all.filter((_, n) => verdicts[n].isUnsafe);
console.log(unsafe.length, 'of', all.length, 'tickets report a danger.');

for (const [batch, reports] of Map.groupBy(unsafe, (ticket) => ticket.batch)) {
  if (reports.length < 3) continue;
  console.log(await tools.recall({ batch, evidence: reports.map(({ text }) => text) }).catch(String));
}`;

const lead: Script = (request) => {
  const [result] = toolResults(request);
  if (!result) return [toolCall('run_code', { code: PROGRAM })];
  return [text(`A script wrote this, not Claude. The program said:\n${textOf(result.content)}`)];
};

const reader: Script = ({ messages }) => {
  const isUnsafe = /boiling|scald|burn|spark/.test(textOf(messages[0]?.content));
  return [text(JSON.stringify({ isUnsafe }))];
};

export default defineResearcher({
  client: scriptedClient((request, index) => (request.model.includes('haiku') ? reader : lead)(request, index)),
});
