// A program fans out and then waits for an approval, while its workers are killed.
import assert from 'node:assert/strict';
import { text, textOf, toolCall, toolResults } from '../../dist/testing/index.js';
import { startCluster } from '../../test/support/cluster.js';
import { Killer } from '../chaos/killer.js';
import { Plan } from '../chaos/plan.js';
import { PROGRAMS } from '../harness/command.js';
import { until } from '../harness/sampling.js';
import { atMost, figure, plainRow } from '../harness/table.js';

const KILLS_WHILE_WAITING = 2;

export async function programKills(lab) {
  const [kills, sources] = [lab.size(50, KILLS_WHILE_WAITING + 1), lab.size(200, 4)];
  const perKill = sources / (kills - KILLS_WHILE_WAITING + 1);
  const cluster = await startCluster({ config: PROGRAMS, keepRequests: 0 });
  lab.defer(() => cluster.close());
  const killer = new Killer(cluster, new Plan('1'), { workers: 2, pauseMs: 300, serverShare: 0 });
  lab.defer(() => killer.stop());
  const listBegun = () => cluster.effects().flatMap(({ phase, tag }) => (phase === 'begun' ? tag : []));

  // The readers and the kills wait for each other, so that the kills are spread over the whole job on any machine.
  const [asked, again] = [new Set(), new Set()];
  cluster.model.play(async (request) => {
    const tag = textOf(request.messages[0].content);
    if (toolResults(request).length > 0) return [text(`${tag} is read`)];
    // A reader's first reply is stored before its call begins, so only a second run would ask for it after that.
    if (listBegun().includes(tag)) again.add(tag);
    await until('a kill', () => Number(tag) < (killer.kills.worker + 2) * perKill, 100);
    asked.add(tag);
    return [toolCall('charge', { tag, ms: 500 })];
  });
  const run = await cluster.client.start(
    'fanning',
    `const sources = Array.from({ length: ${sources} }, (_, n) => String(n));
    const notes = await Promise.all(sources.map((prompt) => tools.reader({ prompt })));
    const read = notes.filter((note, n) => note === n + ' is read').length;
    return read + ', ' + (await tools.refund({ tag: 'refund' }));`,
  );

  for (let n = 1; n <= kills - KILLS_WHILE_WAITING; n++) {
    await until('more readers', () => asked.size >= n * perKill);
    await killer.kill(n);
  }
  const { approvals } = await run.wait();
  assert(approvals.length === 1, 'The program did not come to its approval.');
  while (killer.kills.worker < kills) await killer.kill(killer.kills.worker + 1);
  await run.approve(approvals[0].callId);
  const { text: answer } = await run.wait();
  assert(answer === `${sources}, refund ok`, `The program ended with: ${answer}`);

  const begun = listBegun();
  const cutOff = begun.length - cluster.effects().filter(({ phase }) => phase === 'done').length;
  assert(again.size === 0, `These sub-agents ran again: ${[...again].join(', ')}`);
  assert(new Set(begun).size === begun.length, 'A side effect was repeated.');
  const job = `a program with ${sources} sub-agents and an approval, ${killer.kills.worker} kills`;
  return [
    plainRow(`${job}: run again`, figure(again.size, 'sub-agents'), atMost(0)),
    plainRow('the same: repeated', figure(begun.length - new Set(begun).size, 'side effects'), atMost(0)),
    plainRow('the same: cut off by a kill', figure(cutOff, 'side effects')),
  ];
}
